#include "core/spawn/reservations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "core/job/ending.hpp"
#include "core/job/start.hpp"
#include "core/scheduling/placement.hpp"
#include "core/spawn/caller.hpp"

namespace ductile::core {
namespace {

/// Each group's minimum, and then as much of the `slots` as it will take.
std::vector<int> sizes_within(const std::vector<GroupSpec>& groups, int slots) {
    std::vector<int> sizes;
    for (const GroupSpec& group : groups) slots -= group.sizes.min();
    for (const GroupSpec& group : groups) {
        const int least = group.sizes.min();
        sizes.push_back(group.sizes.at_most(least + std::max(slots, 0)).value_or(least));
        slots -= sizes.back() - least;
    }
    return sizes;
}

}  // namespace

std::vector<Job*> Reservations::open_reservations() const {
    std::vector<Job*> found;
    for (auto& [id, job] : jobs_) {
        const auto* reservation = std::get_if<Reservation>(&job.origin);
        if (reservation != nullptr && reservation->step != Reservation::Step::given_up) found.push_back(&job);
    }
    return found;
}

void Reservations::receive(const SlotsReserved& request) {
    for (Job* job : open_reservations()) {
        const auto& held = std::get<Reservation>(job->origin);
        if (held.lineage.parent == request.job && held.member == request.member && held.number == request.reservation)
            give_up(*job);
    }
    if (request.slots < 1) return;
    const Job& owner = jobs_.at(request.job);
    const Reservation wanted{families_.lineage_below(owner), request.member, request.reservation};
    try {
        if (request.slots > SizeSet::max_size)
            throw Error(fmt::format("a job has {} slots at most", SizeSet::max_size));
        families_.check_room(owner, request.slots, {});
        reserve(wanted, request.slots, {});
    } catch (const Error& error) {
        tell(wanted, NewsKind::reservation_failed, request.slots, error.what());
    }
}

void Reservations::reserve(const Reservation& reservation, int slots, const Seats& seats) {
    const GroupSpec group{.name = "reserved", .command = {"(reserved)"}, .sizes = SizeSet::exactly(slots)};
    Job& job = families_.add_child(jobs_.at(reservation.lineage.parent), {group}, reservation);
    if (!seats.empty()) start_job(context_, job, seats);
}

// Its slots are free at once.
void Reservations::give_up(Job& job) {
    std::get<Reservation>(job.origin).step = Reservation::Step::given_up;
    const JobState& state = context_.job(job.id);
    while (!state.processes.empty()) context_.record(ProcessEnded{job.id, state.processes.begin()->first});
    end_job(context_, job, 0, "");
}

// The slots go from one job to the other within one review, so nobody else can take them.
void Reservations::start_from_reserved(Job& child) {
    const std::vector<GroupSpec>& groups = child.spec.groups;
    int lacking = 0;
    for (const GroupSpec& group : groups) lacking += group.sizes.max();
    const auto suits = [&groups](const Seat& seat) {
        return std::ranges::any_of(groups, [&seat](const GroupSpec& group) {
            return group.nodes.empty() || std::ranges::find(group.nodes, seat.node) != group.nodes.end();
        });
    };
    int drawn = 0;
    for (Job* holder : open_reservations()) {
        const Reservation reservation = std::get<Reservation>(holder->origin);
        const bool is_ready = is_in<Holding>(*holder) && reservation.step == Reservation::Step::granted;
        if (!is_ready || reservation.lineage.parent != lineage_of(child)->parent) continue;
        Seats kept = context_.job(holder->id).seats;
        if (std::erase_if(kept, [&](const Seat& seat) { return drawn < lacking && suits(seat) && ++drawn > 0; }) == 0)
            continue;
        give_up(*holder);
        if (!kept.empty()) reserve(reservation, static_cast<int>(kept.size()), kept);
    }
    if (drawn == 0) return;
    ResizePlan plan = plan_resize({context_, child}, sizes_within(groups, drawn));
    if (fits({context_, child}, plan)) start_job(context_, child, std::move(plan.newcomers));
}

void Reservations::review() {
    for (Job* job : open_reservations()) {
        auto& reservation = std::get<Reservation>(job->origin);
        const int slots = job->spec.groups.front().sizes.min();
        const JobId owner = reservation.lineage.parent;
        if (live_job(jobs_, owner) == nullptr || !context_.job(owner).processes.contains(reservation.member)) {
            give_up(*job);
        } else if (is_in<Closing>(*job) || is_draining(context_.pool(), context_.job(job->id))) {
            const auto failure = failure_of(*job);
            tell(reservation, NewsKind::reservation_failed, slots,
                 failure ? failure->cause : "one of its nodes is leaving");
            give_up(*job);
        } else if (is_in<Holding>(*job) &&
                   std::exchange(reservation.step, Reservation::Step::granted) == Reservation::Step::asked) {
            tell(reservation, NewsKind::reserved, slots, "");
        }
    }
}

void Reservations::tell(const Reservation& reservation, NewsKind kind, int slots, const std::string& text) {
    const JobId owner = reservation.lineage.parent;
    const auto& processes = context_.job(owner).processes;
    const auto process = processes.find(reservation.member);
    if (process == processes.end()) return;
    context_.send(NodeNames{process->second.node},
                  News{owner, reservation.member, kind, reservation.number, slots, {}, text});
}

}  // namespace ductile::core
