#include "agent/job/job_state.hpp"

#include <utility>

#include "base/error.hpp"
#include "io/child.hpp"
#include "protocol/program_messages.hpp"
#include "protocol/resize_messages.hpp"

namespace ductile::agent {

JobState::JobState(Node& its_node, OpenJob opening)
    : node(its_node),
      id(opening.job),
      spec(std::move(opening.spec)),
      environment(inherited_environment(to_variables(spec.environment), to_variables(io::current_environment()))),
      clock_origin(monotonic_now() - opening.clock),
      epoch(opening.epoch),
      worlds(*this, opening.universe) {}

Member* JobState::find(MemberId member) {
    const auto entry = members.find(member);
    return entry == members.end() ? nullptr : &entry->second;
}

void JobState::report(const Member& member, Milestone milestone) const {
    node.send(MemberReached{.job = id, .member = member.seat.member, .milestone = milestone});
}

void JobState::fail(MemberId member, int status, const std::string& cause) {
    Member* failed = find(member);
    if (failed == nullptr || std::exchange(failed->has_failed, true)) return;
    if (failed->process) failed->process->flush_output();
    node.send(MemberFailed{.job = id, .member = member, .status = status, .cause = cause});
}

void JobState::signal_ranks(int signal) const {
    for (const auto& [member_id, member] : members) {
        if (!member.is_newcomer && !member.has_left) member.process->signal(signal);
    }
}

void JobState::carry_out(const link::Gate::Answers& answers) {
    for (const MemberId member : answers.pass) members.at(member).link->send(link::Pass{});
    if (answers.arrived) node.send(Arrived{id, gate.round(), *answers.arrived});
    if (answers.vetted) node.send(Vetted{id, gate.round(), *answers.vetted});
}

void JobState::stage_map(int its_epoch, const Seats& seats) {
    map.stage(map_of(spec.name, its_epoch, seats, threads()));
}

void JobState::publish_map() {
    try {
        map.publish();
    } catch (const Error& error) {
        node.send(MemberWarned{.job = id, .topic = "resource map", .text = error.what()});
    }
}

link::Roster roster_of(const Seats& seats) {
    link::Roster roster;
    roster.reserve(seats.size());
    for (const Seat& seat : seats) roster.push_back({.id = seat.identity(), .group = seat.group});
    return roster;
}

}  // namespace ductile::agent
