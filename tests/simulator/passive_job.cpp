#include "passive_job.hpp"

#include <algorithm>
#include <utility>

#include "model_agent.hpp"

namespace ductile::sim {

bool PassiveJob::receive(const Packet& packet) {
    if (const auto kill = packet.as<KillMember>()) end_idle(kill->member);
    return packet.dispatch<StartMembers, Hold, Limit, Vet, Commit, Release>(
        [this](const auto& order) { handle(order); });
}

void PassiveJob::handle(const StartMembers& order) {
    for (const Seat& seat : order.seats) {
        if (seat.node != agent_.node()) continue;
        idle_.insert(seat.member);
        if (order.role != Role::founder)
            agent_.send(MemberReports{.job = job_, .reached = {{seat.member, Milestone::ready}}});
        if (order.role == Role::trial) end_idle(seat.member);
    }
    if (order.role == Role::founder) run(order.seats);
}

void PassiveJob::run(const Seats& seats) {
    MemberReports reports{job_, epoch_};
    for (const Seat& seat : seats) {
        if (seat.node != agent_.node()) continue;
        if ((restarts() || seat.index) && idle_.erase(seat.member) == 1) start(seat);
        reports.running.insert(seat.member);
    }
    agent_.send(reports);
}

void PassiveJob::start(const Seat& seat) {
    for (const auto& [member, other] : program_.ranks()) {
        require(!restarts() || other.state != Rank::State::left, "a program starts again before it has stopped");
    }
    ranks_[seat.member] = &program_.start_passive(seat, agent_, restarts() ? spec_.stop.status.value_or(0) : 0);
    agent_.send(MemberReports{.job = job_, .started = {{seat.member, 1000 * job_ + seat.member}}});
}

void PassiveJob::handle(const Hold& order) {
    hold_ = plan_;
    agent_.send(Held{job_, link::Round::of_resize(order.round)});
}

void PassiveJob::handle(const Limit& order) { agent_.send(Arrived{job_, order.round, link::Arrival::node}); }

void PassiveJob::handle(const Vet& order) { agent_.send(Vetted{job_, order.round}); }

void PassiveJob::handle(const Commit& order) {
    require(hold_ && hold_->round == order.round, agent_.node() + " is told to commit a round that is not held");
    epoch_ = hold_->epoch;
    for (const Seat& seat : *hold_->before) {
        if (seat.node != agent_.node() || std::ranges::count(*hold_->after, seat.member, &Seat::member) > 0) continue;
        if (!restarts()) agent_.send(MemberReports{.job = job_, .reached = {{seat.member, Milestone::left}}});
        if (ranks_.contains(seat.member)) ranks_.at(seat.member)->state = Rank::State::left;
        end_idle(seat.member);
    }
}

void PassiveJob::handle(const Release& order) {
    if (restarts() || !hold_ || hold_->round != order.round) return;
    const PlannedResize hold = *std::exchange(hold_, std::nullopt);
    if (epoch_ == hold.epoch) run(*hold.after);
}

void PassiveJob::end_idle(MemberId member) {
    if (idle_.erase(member) == 1) agent_.send(MemberReports{.job = job_, .exited = {{member}}});
}

}  // namespace ductile::sim
