#include "agent/job/whereabouts.hpp"

#include <algorithm>

namespace ductile::agent {

Whereabouts locate(Member& member, const ProcessTable& table, bool waits_at_gate) {
    const MemberId id = member.seat.member;
    const std::vector<int> family = table.family(member.process->pid());
    if (std::ranges::any_of(family, [&](int pid) { return table.is_stopped(pid); })) {
        return {.member = id, .progress = 0, .place = "stopped by a signal"};
    }
    // The page is the rank's to write, and a wild pointer may have written there too.
    const link::Page& page = member.link->page();
    const link::Stage stage = std::min(page.stage.load(), link::Stage::done);
    const bool waits = waits_at_gate || (member.milestone == Milestone::ready && member.is_newcomer);
    constexpr int stages = static_cast<int>(link::Stage::done) + 1;
    constexpr uint32_t most_worlds = 2;

    // The stages from draining on come round once for each world of a crossing.
    const uint32_t laps =
        stage > link::Stage::arrived ? most_worlds - std::min(page.worlds_left.load(), most_worlds) : 0;
    Whereabouts found{.member = id, .progress = 1 + 2 * (static_cast<int>(laps) * stages + static_cast<int>(stage))};
    found.place = member.link->is_welcomed() ? name_of(stage) : "running";
    if (waits) {
        ++found.progress;
        found.place = "waiting for the other ranks";
    }

    const bool is_programs_turn = stage <= link::Stage::stopped || stage == link::Stage::done || page.callbacks > 0;
    bool is_busy = member.process->is_output_paused();
    for (const int pid : family) {
        const Activity activity = activity_of(pid);
        found.activity += activity.storage_bytes + (is_programs_turn ? activity.events : 0);
        is_busy = is_busy || activity.waits_for_disk || (is_programs_turn && activity.sleeps);
    }
    if (is_busy) ++member.polls_busy;
    found.activity += page.progress + member.polls_busy;
    return found;
}

}  // namespace ductile::agent
