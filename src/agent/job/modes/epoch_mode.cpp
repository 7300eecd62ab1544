#include "agent/job/modes/epoch_mode.hpp"

#include <map>
#include <string>
#include <utility>

#include "base/error.hpp"
#include "base/memory.hpp"

namespace ductile::agent {
namespace {

/// Old ranks look at their node for themselves, but cannot see the limits of new processes, which sleep by now.
Rooms measure_room(const LocalJob& job) {
    Headroom least;
    for (const auto& [id, member] : job.members) {
        if (!member.is_newcomer || !member.process) continue;
        if (Headroom own = process_headroom(member.process->pid()); own.bytes < least.bytes) least = std::move(own);
    }
    if (job.nodes.contains(job.node.id) && least.bytes == Headroom().bytes) return {};
    const Headroom shared = node_headroom();
    return {{job.node.id,
             {.node_bytes = shared.bytes,
              .node_limit = shared.limit,
              .process_bytes = least.bytes,
              .process_limit = least.limit}}};
}

Rooms unmeasured_rooms(const PlannedResize& resize) {
    Rooms rooms;
    MemberSet known;
    for (const Seats* world : {resize.before.get(), resize.after.get()}) {
        for (const std::span<const Seat> neighbours : stretches_of(*world)) {
            Room& room = rooms[neighbours.front().node_id];
            room.node = neighbours.front().node;
            for (const Seat& seat : neighbours) {
                if (world == resize.before.get()) known.insert(seat.identity());
                if (world == resize.before.get() || !known.contains(seat.identity()))
                    room.members.push_back(seat.identity());
            }
        }
    }
    return rooms;
}

std::vector<Room> with_measures(const Rooms& all, const Rooms& measured) {
    std::vector<Room> rooms;
    for (const auto& [id, room] : all) {
        rooms.push_back(measured.contains(id) ? measured.at(id) : Room());
        rooms.back().node = room.node;
        rooms.back().members = room.members;
    }
    return rooms;
}

}  // namespace

void EpochMode::hold(const PlannedResize& resize) {
    Held held{.job = job_.id, .round = link::Round::of_resize(resize.round)};
    try {
        const link::Cross plan{resize.epoch, roster_of(*resize.before), roster_of(*resize.between),
                               roster_of(*resize.after)};
        round_ = Round{resize, plan, unmeasured_rooms(resize)};
        round_->worlds = prepare(resize);
        held.rooms = measure_room(job_);
        job_.stage_map(resize.epoch, *resize.after);
    } catch (const Error& error) {
        held.error = error.what();
    }
    held.calls = job_.hold(held.round);
    job_.send(held, held.error.empty() ? job_.nodes | node_set_of(*resize.after) : NodeSet());
}

void EpochMode::limit(const Limit& limit) { job_.carry_out(job_.gate.limit(limit.round, limit.calls)); }

void EpochMode::vet(const Vet& vet) {
    const link::Gate::Answers answers = job_.gate.vet(vet.round);
    const Packet order =
        round_ ? link::Vet{vet.round, round_->plan, with_measures(round_->rooms, vet.rooms)} : link::Vet{vet.round};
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
    job_.epoch = decided.resize.epoch;
    job_.set_world(decided.resize.after);
    const Packet cross = decided.plan;
    for (const MemberId id : job_.gate.commit(link::Round::of_resize(round)).cross)
        job_.members.at(id).link->send(cross);
    for (auto& [id, member] : job_.members) member.tuning = decided.resize.tuning;
    wake(decided.resize, decided.worlds, cross);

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
