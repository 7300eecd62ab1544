// A reservation is a job that takes its slots and starts nothing.

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "core/offspring.hpp"
#include "core/placement.hpp"

namespace ductile::core {

void Offspring::receive(const SlotsReserved& request) {
    const Reservation wanted{request.job, request.member, request.reservation};
    std::erase_if(reservations_, [&](const auto& entry) {
        const Reservation& held = entry.second;
        if (held.owner != wanted.owner || held.member != wanted.member || held.number != wanted.number) return false;
        jobs_.at(entry.first).vacate();
        return true;
    });
    if (request.slots < 1) return;
    try {
        Job& owner = jobs_.at(request.job);
        if (request.slots > SizeSet::max_size)
            throw Error(fmt::format("a job has {} slots at most", SizeSet::max_size));
        check_room(owner, request.slots, {});
        reserve(owner, wanted, request.slots, {});
    } catch (const Error& error) {
        tell(wanted, NewsKind::reservation_failed, request.slots, error.what());
    }
}

/// Without seats it waits for some.
void Offspring::reserve(Job& owner, const Reservation& reservation, int slots, const Seats& seats) {
    const GroupSpec group{.name = "reserved", .command = {"(reserved)"}, .sizes = SizeSet::exactly(slots)};
    Job& job = add_job(owner, {group}, {.is_reservation = true});
    reservations_[job.id()] = reservation;
    if (!seats.empty()) job.start(seats);
}

// The slots go from one job to the other within one review, so nobody else can take them.
void Offspring::draw_on_reservations(Job& child) {
    const std::vector<GroupSpec>& groups = child.spec().groups;
    int lacking = 0;
    for (const GroupSpec& group : groups) lacking += group.sizes.max();
    const auto suits = [&groups](const Seat& seat) {
        return std::ranges::any_of(groups, [&seat](const GroupSpec& group) {
            return group.nodes.empty() || std::ranges::find(group.nodes, seat.node) != group.nodes.end();
        });
    };

    int drawn = 0;
    for (const auto& [id, reservation] : std::map(reservations_)) {
        if (reservation.owner != child.descent()->parent || !reservation.is_granted) continue;
        Job& holder = jobs_.at(id);
        Seats kept = holder.state().seats;
        std::erase_if(kept, [&](const Seat& seat) { return drawn < lacking && suits(seat) && ++drawn > 0; });
        if (holder.is_closing() || kept.size() == holder.state().seats.size()) continue;
        holder.vacate();
        reservations_.erase(id);
        if (!kept.empty()) reserve(jobs_.at(reservation.owner), reservation, static_cast<int>(kept.size()), kept);
    }
    if (drawn == 0) return;

    std::vector<int> sizes;
    int spare = drawn;
    for (const GroupSpec& group : groups) spare -= group.sizes.min();
    for (const GroupSpec& group : groups) {
        const int least = group.sizes.min();
        sizes.push_back(group.sizes.at_most(least + std::max(spare, 0)).value_or(least));
        spare -= sizes.back() - least;
    }
    ResizePlan plan = plan_resize(context_.state(), child, sizes);
    if (fits(context_.state(), child, plan)) child.start(std::move(plan.newcomers));
}

bool Offspring::settle(Job& job, Reservation& reservation) {
    const int slots = job.spec().groups.front().sizes.min();
    const Job* owner = live_job(jobs_, reservation.owner);
    if (owner == nullptr || !owner->state().processes.contains(reservation.member)) {
        job.vacate();
        return true;
    }
    if (job.is_waiting()) return false;
    if (!job.is_closing() && !is_draining(context_.state(), job.state())) {
        if (!std::exchange(reservation.is_granted, true)) tell(reservation, NewsKind::reserved, slots, "");
        return false;
    }
    const auto failure = job.failure();
    tell(reservation, NewsKind::reservation_failed, slots, failure ? failure->cause : "one of its nodes is leaving");
    job.vacate();
    return true;
}

void Offspring::tell(const Reservation& reservation, NewsKind kind, int slots, const std::string& text) {
    const auto& processes = jobs_.at(reservation.owner).state().processes;
    const auto process = processes.find(reservation.member);
    if (process == processes.end()) return;
    context_.send(NodeNames{process->second.node}, News{.job = reservation.owner,
                                                        .member = reservation.member,
                                                        .kind = kind,
                                                        .id = reservation.number,
                                                        .slots = slots,
                                                        .text = text});
}

}  // namespace ductile::core
