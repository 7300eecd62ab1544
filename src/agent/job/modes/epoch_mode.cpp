#include "agent/job/modes/epoch_mode.hpp"

#include <utility>

#include "agent/job/room.hpp"
#include "base/error.hpp"

namespace ductile::agent {

void EpochMode::hold(const Hold& hold) {
    Held held{.job = job_.id, .round = link::Round::of_resize(hold.round)};
    try {
        const link::Cross plan{hold.epoch, roster_of(hold.before), roster_of(hold.between), roster_of(hold.after)};
        round_ = Round{hold, plan};
        round_->worlds = prepare(hold);
        held.room = measure_room(hold, job_.node.name(), job_.members);
        job_.stage_map(hold.epoch, hold.after);
    } catch (const Error& error) {
        held.error = error.what();
    }
    std::map<MemberId, link::Page*> pages;
    for (const Seat& seat : hold.before) {
        if (const Member* member = job_.find(seat.member)) pages[seat.member] = &member->link->page();
    }
    held.calls = job_.gate.hold(link::Round::of_resize(hold.round), std::move(pages));
    job_.node.send(held);
}

void EpochMode::limit(const Limit& limit) { job_.carry_out(job_.gate.limit(limit.round, limit.calls)); }

void EpochMode::vet(const Vet& vet) {
    const link::Gate::Answers answers = job_.gate.vet(vet.round);
    const Packet order = link::Vet{vet.round, round_ ? std::optional(round_->plan) : std::nullopt, vet.rooms};
    for (const MemberId id : answers.vet) job_.members.at(id).link->send(order);
    job_.carry_out(answers);
}

void EpochMode::release(int round) {
    if (!job_.gate.is_undecided(link::Round::of_resize(round))) return;
    job_.carry_out(job_.gate.release(link::Round::of_resize(round)));
    round_.reset();
}

void EpochMode::commit(int round) {
    if (!round_ || !job_.gate.is_undecided(link::Round::of_resize(round))) return;
    const Round decided = *std::exchange(round_, std::nullopt);
    job_.epoch = decided.hold.epoch;
    const Packet cross = decided.plan;
    for (const MemberId id : job_.gate.commit(link::Round::of_resize(round)).cross)
        job_.members.at(id).link->send(cross);
    for (auto& [id, member] : job_.members) member.tuning = decided.hold.tuning;
    wake(decided.hold, decided.worlds, cross);

    // The ranks are busy with the old world by now, and cannot enter the next without this agent.
    job_.publish_map();
}

}  // namespace ductile::agent
