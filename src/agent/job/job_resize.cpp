#include <fmt/core.h>

#include <algorithm>

#include "agent/job/local_job.hpp"
#include "agent/job/room.hpp"
#include "agent/job/whereabouts.hpp"
#include "agent/process/process_table.hpp"
#include "base/error.hpp"

namespace ductile::agent {
namespace {

constexpr Duration step_interval = std::chrono::milliseconds(250);

}  // namespace

void LocalJob::handle(const Hold& hold) {
    files_.look_for_logs(members_);
    if (is_plain()) return hold_plain(hold);
    if (restarts()) return hold_restart(hold);
    Held held{.job = id_, .round = link::Round::of_resize(hold.round)};
    try {
        const link::Cross plan{hold.epoch, roster_of(hold.before), roster_of(hold.between), roster_of(hold.after)};
        prepare_worlds(round_.emplace(Round{hold, plan}));
        held.room = measure_room(hold, node_.name(), members_);
        stage_map(hold.epoch, hold.after);
    } catch (const Error& error) {
        held.error = error.what();
    }
    std::map<MemberId, link::Page*> pages;
    for (const Seat& seat : hold.before) {
        if (const Member* member = find(seat.member)) pages[seat.member] = &member->link->page();
    }
    held.calls = gate_.hold(link::Round::of_resize(hold.round), std::move(pages));
    node_.send(held);
}

void LocalJob::prepare_worlds(Round& round) {
    const auto count_here = [this](const Seats& seats) {
        return static_cast<int>(std::ranges::count_if(seats, [this](const Seat& seat) { return is_here(seat); }));
    };
    if (hands_over()) return;
    const Hold& hold = round.hold;
    const int in_between = count_here(hold.between);
    const int in_after = count_here(hold.after);
    if (in_between > 0) round.worlds.push_back(make_world(fmt::format("{}-between", hold.round), hold.between, 0));
    if (in_after > 0) {
        const int leaving = std::max({count_here(hold.before), in_between, in_after}) - in_after;
        round.worlds.push_back(make_world(std::to_string(hold.round), hold.after, leaving));
    }
}

void LocalJob::handle(const Limit& limit) {
    if (is_plain() || restarts()) return node_.send(Arrived{id_, limit.round, link::Arrival::node});
    carry_out(gate_.limit(limit.round, limit.calls));
}

void LocalJob::handle(const Vet& vet) {
    if (is_plain() || restarts()) return node_.send(Vetted{id_, vet.round});
    const link::Gate::Answers answers = gate_.vet(vet.round);
    const Packet order = link::Vet{vet.round, round_ ? std::optional(round_->plan) : std::nullopt, vet.rooms};
    for (const MemberId id : answers.vet) members_.at(id).link->send(order);
    carry_out(answers);
}

void LocalJob::handle(const Release& release) {
    if (is_plain()) return release_plain(release.round);
    if (!gate_.is_undecided(link::Round::of_resize(release.round))) return;
    carry_out(gate_.release(link::Round::of_resize(release.round)));
    round_.reset();
}

void LocalJob::handle(const Commit& commit) {
    if (is_plain()) return commit_plain(commit.round);
    if (restarts()) return commit_restart(commit.round);
    if (!round_ || !gate_.is_undecided(link::Round::of_resize(commit.round))) return;
    const Round round = *std::exchange(round_, std::nullopt);
    const Hold& hold = round.hold;
    epoch_ = hold.epoch;
    step_counting_.cancel();
    cross_.emplace(round.plan);
    for (const MemberId id : gate_.commit(link::Round::of_resize(commit.round)).cross)
        members_.at(id).link->send(*cross_);

    if (hands_over()) line_up_heirs(hold);
    for (auto& [id, member] : members_) {
        member.tuning = hold.tuning;
        for (const auto& world : round.worlds) {
            if (world->has(id)) member.next_worlds.push_back(world);
        }
        if (member.is_newcomer && !member.next_worlds.empty()) {
            member.is_newcomer = false;
            member.link->send(*cross_);
        }
    }

    // The ranks are busy with the old world by now, and cannot enter the next without this agent.
    publish_map();
}

void LocalJob::carry_out(const link::Gate::Answers& answers) {
    for (const MemberId id : answers.pass) members_.at(id).link->send(link::Pass{});
    if (answers.arrived) node_.send(Arrived{id_, gate_.round(), *answers.arrived});
    if (answers.vetted) node_.send(Vetted{id_, gate_.round(), *answers.vetted});
}

void LocalJob::handle(const Inspect& /*inspect*/) {
    const ProcessTable table;
    Inspection inspection{.job = id_};
    for (auto& [id, member] : members_) {
        inspection.members.push_back(locate(member, table, gate_.is_waiting(id)));
    }
    node_.send(inspection);
}

void LocalJob::count_steps(const Member& member) {
    step_counting_ = node_.loop().every(
        step_interval, [this, id = member.seat.member, since = monotonic_now(), reported = uint64_t{0}]() mutable {
            const Member* first = find(id);
            if (first == nullptr || round_) return;
            const uint64_t calls = first->link->page().calls.load();
            if (calls == std::exchange(reported, calls)) return;
            node_.send(StepsCounted{.job = id_, .epoch = epoch_, .calls = calls, .elapsed = monotonic_now() - since});
        });
}

}  // namespace ductile::agent
