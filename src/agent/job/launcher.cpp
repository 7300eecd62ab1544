#include "agent/job/launcher.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <set>
#include <utility>

#include "agent/job/equipment.hpp"
#include "agent/job/modes/resize_mode.hpp"
#include "agent/mpi/protocol_choice.hpp"
#include "agent/mpi/world_label.hpp"
#include "base/error.hpp"

namespace ductile::agent {
namespace {

// Shell scripts use the descriptors below 10 for their own ends.
constexpr int link_descriptor = 20;
constexpr int pmi_descriptor = 21;

/// The first rank on each other node, where that node or this one is new.
std::map<int, std::string> paths_from(const std::string& here, const StartMembers& start) {
    if (start.new_nodes.empty()) return {};
    const std::set<std::string> new_nodes(start.new_nodes.begin(), start.new_nodes.end());
    std::set<std::string> seen{here};
    std::map<int, std::string> paths;
    for (int rank = 0; rank < std::ssize(start.seats); ++rank) {
        const std::string& node = start.seats[static_cast<size_t>(rank)].node;
        if (seen.insert(node).second && (new_nodes.contains(here) || new_nodes.contains(node))) paths[rank] = node;
    }
    return paths;
}

/// How many of this node's present ranks have no place in that world.
int count_absent_from(LocalJob& job, const Seats& seats) {
    std::set<MemberId> absent;
    for (const auto& [id, member] : job.members) {
        if (!member.is_newcomer && !member.has_left) absent.insert(member.seat.identity());
    }
    for (const Seat& seat : seats) absent.erase(seat.identity());
    return static_cast<int>(absent.size());
}

Variables variables_for(LocalJob& job, const Member& member, World::Admission admission) {
    const GroupSpec& group = job.spec.groups.at(member.seat.group);
    Variables variables = std::move(admission.variables);
    variables[link::descriptor_variable] = std::to_string(link_descriptor);
    if (!group.directory.empty()) variables["PWD"] = group.directory;
    variables.insert(group.environment.begin(), group.environment.end());
    variables.insert(job.environment.begin(), job.environment.end());
    if (!admission.preload.empty()) {
        std::string& libraries = variables["LD_PRELOAD"];
        libraries += (libraries.empty() ? "" : ":") + admission.preload;
    }
    for (const auto& [name, path] : job.map.variables()) variables[name] = path;
    describe_equipment(job, member, variables);
    // A program may need hwloc to know the GPUs, and only its own can find them.
    if (job.node.gpus().count() == 0) job.topology.offer(group, variables);
    return variables;
}

void end_member(LocalJob& job, Member& member, MemberExited exit) {
    const Seat seat = member.seat;
    if (member.link) member.link->receive();
    job.files.member_ended(member, exit.signal != 0);
    if (exit.status == 0 && !job.is_closing) job.warn_of_plain_program(member);
    job.mode->member_ending(member, exit);
    member.retire_worlds(0);
    exit.member = seat.member;
    exit.mpi = member.mpi;
    exit.was_closed = member.was_closed;
    if (member.running_epoch == job.epoch) {
        exit.epoch = job.epoch;
        exit.calls = member.link->page().calls.load();
    }
    job.reporter.exited(member, exit);
    job.gate.forget(seat.member);
    job.members.erase(seat.member);
    job.node.release_cpus(job.id, seat);
    job.node.gpus().release(job.id, seat.member);
    finish_if_empty(job);
}

void start_process(LocalJob& job, Member& member, const std::shared_ptr<World>& world, uint64_t input_prologue) {
    const MemberId id = member.seat.member;
    const GroupSpec& group = job.spec.groups.at(member.seat.group);
    io::ChildSpec child{.command = group.command, .directory = group.directory};
    child.cpus = job.node.binder().cpus_of({job.id, member.seat.identity()});
    child.ignored_signals = job.node.warning_signals;

    World::Admission admission = world ? member.enter(world) : World::Admission();
    const Descriptor pmi_socket = std::move(admission.pmi_socket);
    if (pmi_socket) {
        child.descriptors[pmi_descriptor] = pmi_socket.get();
        admission.variables["PMI_FD"] = std::to_string(pmi_descriptor);
    }
    Descriptor input;
    const bool reads_input = job.spec.input_rank.value_or(member.rank) == member.rank;
    if (member.role == Role::founder && reads_input && !job.birth && !job.restores(member)) {
        input = job.streams.open_input(member, 0);
    } else if (input_prologue > 0) {
        input = job.streams.open_input(member, 0, input_prologue);
    }
    if (input) child.descriptors[STDIN_FILENO] = input.get();
    auto [ours, theirs] = link::socket_pair(SOCK_STREAM);
    child.descriptors[link_descriptor] = theirs.get();
    Variables variables = variables_for(job, member, std::move(admission));
    job.mode->adapt(member, child, variables);
    job.files.admit(member, variables);
    child.environment = to_entries(variables);

    member.link = std::make_unique<RankLink>(
        job.node.loop, std::move(ours), [&job, &member](const Packet& packet) { hear_rank(job, member, packet); },
        [&job, id](const std::string& cause) { job.fail(id, 1, "cannot be served by its agent: " + cause); });
    member.process = std::make_unique<Process>(
        job.node.loop, std::move(child),
        [&job, &member](bool is_error, std::string text) {
            job.mode->overhear(member, text);
            job.streams.send_output(member, is_error, std::move(text));
        },
        [&job, &member](io::ExitStatus exit) {
            end_member(job, member, {.status = exit.status, .signal = exit.signal});
        });
    member.process->pause_output(job.streams.is_paused());
    follow_binding(job, member);
}

/// A newcomer has no world until it asks for one. Throws Error.
std::shared_ptr<World> prepare_world(LocalJob& job, const StartMembers& start) {
    if (start.role == Role::newcomer) return nullptr;
    if (start.role == Role::founder) {
        job.stage_map(job.epoch, start.seats);
        job.map.publish();
        job.protocol = needed_protocol(job.spec, job.environment);
        if (job.birth) job.protocol = job.birth->uses_pmix ? pmi::Protocol::pmix : pmi::Protocol::pmi1;
    }
    const int leaving = start.role == Role::successor ? count_absent_from(job, start.seats) : 0;
    return std::make_shared<World>(job, world_label("from", start.seats.front().member),
                                   start.role == Role::founder ? job.seats : share(start.seats), leaving);
}

}  // namespace

void start_ranks(LocalJob& job, const StartMembers& start) {
    // A process that stands for a member shares that member's CPUs.
    std::set<MemberId> present;
    for (const auto& [id, member] : job.members) {
        if (!member.has_left) present.insert(member.seat.identity());
    }
    LocalIds local_ids(job);
    std::map<int, std::pair<Seat, Standing>> here;  // By their places among the seats.
    std::vector<Entrant> entrants;
    std::vector<int> ranks;
    for (const int rank : start.ranks) ranks.push_back(rank);
    const bool is_world = ranks.size() != start.seats.size();
    for (int place = 0; place < std::ssize(start.seats); ++place) {
        const Seat& seat = start.seats[static_cast<size_t>(place)];
        if (!job.is_here(seat) || job.members.contains(seat.member)) continue;
        const Standing standing{.rank = is_world ? place : ranks[static_cast<size_t>(place)],
                                .size = is_world ? static_cast<int>(start.seats.size()) : start.size,
                                .local_id = local_ids.take(seat)};
        here[place] = {seat, standing};
        if (!present.contains(seat.identity())) {
            entrants.push_back({seat.identity(), seat.group, standing.rank, standing.local_id});
        }
    }
    if (here.empty()) return;
    try {
        for (const auto& [place, one] : here) job.node.gpus().claim(job.id, one.first);
        find_cpus(job, entrants);
        const std::shared_ptr<World> world = prepare_world(job, start);
        std::map<int, std::string> paths = world ? paths_from(job.node.name, start) : std::map<int, std::string>();
        for (const auto& entry : here) {
            job.starts.add([&job, entry, world, role = start.role, tuning = start.tuning,
                            paths = std::exchange(paths, {}), prologue = start.input_prologue] {
                const auto& [seat, standing] = entry.second;
                launch(job,
                       {seat, role, tuning, paths, entry.first, role != Role::founder, standing,
                        job.node.gpus().claim(job.id, seat)},
                       world, prologue);
            });
        }
    } catch (const Error& error) {
        for (const auto& [place, one] : here) {
            job.reporter.unstarted(one.first, 126, error.what());
            job.node.release_cpus(job.id, one.first);
            job.node.gpus().release(job.id, one.first.member);
        }
    }
    job.starts.go_on();
}

void launch(LocalJob& job, Member newborn, const std::shared_ptr<World>& world, uint64_t input_prologue) {
    Member& member = job.members[newborn.seat.member];
    member = std::move(newborn);
    try {
        start_process(job, member, world, input_prologue);
        job.mode->member_started(member);
    } catch (const io::StartError& error) {
        end_member(job, member, {.status = error.status, .start_error = error.what()});
    } catch (const Error& error) {
        end_member(job, member, {.status = 126, .start_error = error.what()});
    }
}

}  // namespace ductile::agent
