#include "agent/job/modes/epoch_mode.hpp"

#include <map>
#include <set>
#include <string>
#include <utility>

#include "base/error.hpp"
#include "base/memory.hpp"

namespace ductile::agent {
namespace {

/// The new processes of `hold` have started and sleep.
Room measure_room(const Hold& hold, const std::string& node, const std::map<MemberId, Member>& members) {
    std::set<MemberId> identities;
    std::set<MemberId> old_processes;
    for (const Seat& seat : hold.before) {
        if (seat.node != node) continue;
        identities.insert(seat.identity());
        old_processes.insert(seat.member);
    }
    Headroom least;
    for (const Seat& seat : hold.after) {
        if (seat.node != node) continue;
        identities.insert(seat.identity());
        const auto found = members.find(seat.member);
        if (old_processes.contains(seat.member) || found == members.end() || !found->second.process) continue;
        if (Headroom own = process_headroom(found->second.process->pid()); own.bytes < least.bytes) {
            least = std::move(own);
        }
    }
    const Headroom shared = node_headroom();
    return {.node = node,
            .members = {identities.begin(), identities.end()},
            .node_bytes = shared.bytes,
            .node_limit = shared.limit,
            .process_bytes = least.bytes,
            .process_limit = least.limit};
}

}  // namespace

void EpochMode::hold(const Hold& hold) {
    Held held{.job = job_.id, .round = link::Round::of_resize(hold.round)};
    try {
        const link::Cross plan{hold.epoch, roster_of(hold.before), roster_of(hold.between), roster_of(hold.after)};
        round_ = Round{hold, plan};
        round_->worlds = prepare(hold);
        held.rooms = {measure_room(hold, job_.node.name, job_.members)};
        job_.stage_map(hold.epoch, hold.after);
    } catch (const Error& error) {
        held.error = error.what();
    }
    held.calls = job_.hold(held.round);
    job_.send(held, held.error.empty() ? job_.nodes | node_set_of(hold.after) : NodeSet());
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
    job_.nodes = node_set_of(decided.hold.after);
    const Packet cross = decided.plan;
    for (const MemberId id : job_.gate.commit(link::Round::of_resize(round)).cross)
        job_.members.at(id).link->send(cross);
    for (auto& [id, member] : job_.members) member.tuning = decided.hold.tuning;
    wake(decided.hold, decided.worlds, cross);

    // The ranks are busy with the old world by now, and cannot enter the next without this agent.
    job_.publish_map();
}

void EpochMode::greet(pmi::Protocol protocol) {
    if (job_.protocol.value_or(protocol) != protocol) {
        throw Error(
            "its libductile was built for an MPI with another launch protocol than the job's; build libductile and all "
            "programs of a job with the same mpicc, and unset DUCTILE_PMI");
    }
    job_.protocol = protocol;
}

}  // namespace ductile::agent
