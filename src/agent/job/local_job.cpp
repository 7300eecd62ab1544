#include "agent/job/local_job.hpp"

#include "agent/job/launcher.hpp"
#include "agent/job/modes/resize_mode.hpp"
#include "agent/snapshots/restoring.hpp"
#include "agent/snapshots/saving.hpp"
#include "base/error.hpp"
#include "io/child.hpp"

namespace ductile::agent {
namespace {

std::unique_ptr<ResizeMode> make_mode(LocalJob& job) {
    if (job.spec.activation != Activation::mpi) return make_plain_mode(job);
    if (job.spec.mode == Mode::restart) return make_restart_mode(job);
    return job.spec.mode == Mode::handover ? make_handover_mode(job) : make_in_place_mode(job);
}

AddressBook::Surroundings surroundings_of_addresses(LocalJob& job) {
    return {.loop = job.node.loop,
            .job = job.id,
            .self = job.node.id,
            .fan_out = job.node.fan_out,
            // A node that is silent to all is lost before that, which says more.
            .patience = std::max<Duration>(4 * job.node.silence_timeout, std::chrono::minutes(1)),
            .tell = [&job](NodeId peer, const Packet& packet) { job.node.tell(peer, packet); },
            .send = [&job](const FenceData& part) { job.send(part); }};
}

}  // namespace

LocalJob::LocalJob(Node& its_node, OpenJob opening, io::Callback its_on_closed)
    : node(its_node),
      id(opening.job),
      spec(std::move(opening.spec)),
      environment(inherited_environment(to_variables(spec.environment), to_variables(io::current_environment()))),
      clock_origin(monotonic_now() - opening.clock),
      universe(opening.universe),
      epoch(opening.epoch),
      birth(std::move(opening.birth)),
      addresses(surroundings_of_addresses(*this)),
      mode(make_mode(*this)),
      stopped_ranks(watch_for_stopped_ranks(*this)),
      on_closed(std::move(its_on_closed)) {}

LocalJob::~LocalJob() = default;

Member* LocalJob::find(MemberId member) {
    const auto entry = members.find(member);
    return entry == members.end() ? nullptr : &entry->second;
}

void LocalJob::send(const Packet& packet, const NodeSet& among) {
    reporter.flush();
    node.send(packet, among);
}

void LocalJob::fail(MemberId member, int status, const std::string& cause, bool is_fault) {
    Member* failed = find(member);
    if (failed == nullptr || std::exchange(failed->has_failed, true)) return;
    if (failed->process) failed->process->flush_output();
    send(MemberFailed{id, member, status, cause, is_fault});
}

void LocalJob::warn(const std::string& topic, const std::string& text) {
    if (warned_topics.insert(topic).second) send(MemberWarned{id, topic, text});
}

void LocalJob::warn_of_plain_program(const Member& member) {
    if (spec.mode == Mode::restart || !member.link || member.link->is_welcomed()) return;
    if (spec.hang_timeout) warn("plain hang", "the program does not use libductile, so --hang-timeout sees no steps");
    if (!spec.resume && !spec.snapshot_every && spec.snapshot_dir.empty()) return;
    const std::string loss = spec.resume ? "gets nothing from the snapshot in " + spec.resume->folder
                                         : "has no snapshots, and starts afresh after a fault";
    warn("plain snapshots", "the program does not use libductile, so it " + loss);
}

void LocalJob::signal_ranks(int signal) const {
    for (const auto& [member_id, member] : members) {
        if (!member.is_newcomer && !member.has_left) member.process->signal(signal);
    }
}

uint64_t LocalJob::hold(link::Round round) {
    std::map<MemberId, link::Page*> pages;
    for (const auto& [member_id, member] : members) {
        if (member.running_epoch == epoch) pages[member_id] = &member.link->page();
    }
    return gate.hold(round, std::move(pages));
}

void LocalJob::carry_out(const link::Gate::Answers& answers) {
    for (const MemberId member : answers.pass) members.at(member).link->send(link::Pass{});
    // One node's word is enough where it speaks for the whole job, or has found an obstacle.
    if (const auto& extent = answers.arrived)
        send(Arrived{id, gate.round(), *extent}, *extent == link::Arrival::job ? NodeSet() : nodes);
    if (const auto& obstacle = answers.vetted)
        send(Vetted{id, gate.round(), *obstacle}, obstacle->empty() ? nodes : NodeSet());
}

void LocalJob::publish_map() {
    try {
        map.publish();
    } catch (const Error& error) {
        warn("resource map", error.what());
    }
}

link::Roster roster_of(const Seats& seats) {
    link::Roster roster;
    roster.reserve(seats.size());
    for (const Seat& seat : seats) roster.push_back({.id = seat.identity(), .group = seat.group});
    return roster;
}

}  // namespace ductile::agent
