#include "agent/job/launcher.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <algorithm>
#include <set>
#include <utility>

#include "base/error.hpp"

namespace ductile::agent {
namespace {

// Shell scripts use the descriptors below 10 for their own ends.
constexpr int link_descriptor = 20;
constexpr int pmi_descriptor = 21;

/// The first rank on each other node, where that node or this one is new.
std::map<int, std::string> paths_from(const std::string& here, const StartMembers& start) {
    const std::set<std::string> new_nodes(start.new_nodes.begin(), start.new_nodes.end());
    std::set<std::string> seen{here};
    std::map<int, std::string> paths;
    for (int rank = 0; rank < std::ssize(start.seats); ++rank) {
        const std::string& node = start.seats[static_cast<size_t>(rank)].node;
        if (seen.insert(node).second && (new_nodes.contains(here) || new_nodes.contains(node))) paths[rank] = node;
    }
    return paths;
}

}  // namespace

/// Those of one StartMembers.
struct Launcher::Ranks {
    StartMembers start;
    OnStarted on_started;
    std::vector<int> here;
    std::vector<Binder::Process> unbound;
    std::shared_ptr<World> world;
};

void Launcher::start_ranks(const StartMembers& start, const OnStarted& on_started) {
    input_prologue_ = start.input_prologue;
    // A process that stands for a member shares that member's core.
    std::set<MemberId> present;
    for (const auto& [id, member] : job_.members) {
        if (!member.has_left) present.insert(member.seat.identity());
    }
    const auto ranks = std::make_shared<Ranks>(Ranks{start, on_started});
    for (int rank = 0; rank < std::ssize(start.seats); ++rank) {
        const Seat& seat = start.seats[static_cast<size_t>(rank)];
        if (!job_.is_here(seat) || job_.members.contains(seat.member)) continue;
        ranks->here.push_back(rank);
        if (!present.contains(seat.identity())) ranks->unbound.emplace_back(job_.id, seat.identity());
    }
    for (size_t first = 0; first < ranks->here.size(); first += StartQueue::batch_size) {
        queue_.add([this, ranks, first] {
            const size_t end = std::min(first + StartQueue::batch_size, ranks->here.size());
            for (size_t next = first; next < end; ++next) start_rank(*ranks, ranks->here[next]);
        });
    }
}

void Launcher::start_rank(Ranks& ranks, int rank) {
    const StartMembers& start = ranks.start;
    const Seat& seat = start.seats[static_cast<size_t>(rank)];
    const bool is_first = rank == ranks.here.front();
    Member& member = job_.members[seat.member];
    member.seat = seat;
    member.role = start.role;
    member.tuning = start.tuning;
    member.rank = rank;
    member.is_newcomer = start.role != Role::founder;
    if (is_first && start.role != Role::newcomer) member.paths = paths_from(job_.node.name(), start);

    try_to_start(seat.member, [&] {
        if (is_first) job_.node.binder().add(ranks.unbound, job_.spec.binding == Binding::core, job_.threads());
        if (start.role == Role::founder && !ranks.world) {
            job_.stage_map(job_.epoch, start.seats);
            job_.map.publish();
            job_.worlds.presume_protocol();
        }
        if (start.role != Role::newcomer && !ranks.world) {
            const int leaving = start.role == Role::successor ? count_absent_from(start.seats) : 0;
            ranks.world = job_.worlds.make(fmt::format("from-{}", start.seats.front().member), start.seats, leaving);
        }
        launch(member, ranks.world);
        if (ranks.on_started) ranks.on_started(seat.member);
    });
}

void Launcher::try_to_start(MemberId id, const io::Callback& start) {
    try {
        start();
    } catch (const io::StartError& error) {
        end_member(id, {.status = error.status, .start_error = error.what()});
    } catch (const Error& error) {
        end_member(id, {.status = 126, .start_error = error.what()});
    }
}

/// How many of this node's present ranks have no place in that world.
int Launcher::count_absent_from(const Seats& seats) const {
    std::set<MemberId> absent;
    for (const auto& [id, member] : job_.members) {
        if (!member.is_newcomer && !member.has_left) absent.insert(member.seat.identity());
    }
    for (const Seat& seat : seats) absent.erase(seat.identity());
    return static_cast<int>(absent.size());
}

void Launcher::release_core(const Seat& seat) {
    const Binder::Process process(job_.id, seat.identity());
    for (const auto& [id, other] : job_.members) {
        if (id == seat.member || other.has_left || !other.process || other.seat.identity() != seat.identity()) continue;
        return job_.node.binder().started(process, other.process->pid());
    }
    job_.node.binder().remove(process);
}

void Launcher::launch(Member& member, const std::shared_ptr<World>& world) {
    const MemberId id = member.seat.member;
    const GroupSpec& group = job_.spec.groups.at(member.seat.group);
    io::ChildSpec child{.command = group.command, .directory = group.directory};
    if (job_.epoch > 0) {
        child.command.insert(child.command.end(), group.restart_arguments.begin(), group.restart_arguments.end());
    }
    child.cpus = job_.node.binder().cpus_of({job_.id, member.seat.identity()});
    child.ignored_signals = job_.node.warning_signals();

    World::Admission admission = world ? job_.worlds.admit(member, world) : World::Admission();
    const Descriptor pmi_socket = std::move(admission.pmi_socket);
    if (pmi_socket) {
        child.descriptors[pmi_descriptor] = pmi_socket.get();
        admission.variables["PMI_FD"] = std::to_string(pmi_descriptor);
    }
    const bool restores = job_.snapshots.restores(member);
    Descriptor input;
    if (member.role == Role::founder && member.rank == 0 && !job_.birth && !restores) {
        input = job_.input.open(member, 0);
    } else if (input_prologue_ > 0) {
        input = job_.input.open(member, 0, input_prologue_);
    }
    if (input) child.descriptors[STDIN_FILENO] = input.get();
    auto [ours, theirs] = link::socket_pair(SOCK_STREAM);
    child.descriptors[link_descriptor] = theirs.get();
    Variables variables = variables_for(member, std::move(admission));
    observer_.adapt(member, child, variables);
    job_.files.admit(member, restores, variables);
    child.environment = to_entries(variables);

    member.link = std::make_unique<RankLink>(
        job_.node.loop(), std::move(ours), [this, &member](const Packet& packet) { observer_.hear(member, packet); },
        [this, id](const std::string& cause) { job_.fail(id, 1, "cannot be served by its agent: " + cause); });
    member.process = std::make_unique<Process>(
        job_.node.loop(), std::move(child),
        [this, &member](bool is_error, std::string text) { output_.send(member, is_error, std::move(text)); },
        [this, id](io::ExitStatus exit) { end_member(id, {.status = exit.status, .signal = exit.signal}); });
    member.process->pause_output(output_.is_paused());
    job_.node.binder().started({job_.id, member.seat.identity()}, member.process->pid());
    job_.node.send(MemberStarted{.job = job_.id, .member = id, .pid = member.process->pid()});
}

Variables Launcher::variables_for(const Member& member, World::Admission admission) const {
    const GroupSpec& group = job_.spec.groups.at(member.seat.group);
    Variables variables = std::move(admission.variables);
    variables[link::descriptor_variable] = std::to_string(link_descriptor);
    if (!group.directory.empty()) variables["PWD"] = group.directory;
    variables.insert(group.environment.begin(), group.environment.end());
    variables.insert(job_.environment.begin(), job_.environment.end());
    if (!admission.preload.empty()) {
        std::string& libraries = variables["LD_PRELOAD"];
        libraries += (libraries.empty() ? "" : ":") + admission.preload;
    }
    for (const auto& [name, path] : job_.map.variables()) variables[name] = path;
    if (job_.spec.shape.threads > 0 && !group.environment.contains("OMP_NUM_THREADS")) {
        variables["OMP_NUM_THREADS"] = std::to_string(job_.spec.shape.threads);
    }
    return variables;
}

void Launcher::end_member(MemberId id, MemberExited exit) {
    Member& member = job_.members.at(id);
    if (member.link) member.link->receive();
    job_.files.member_ended(member, exit.signal != 0);
    if (exit.status == 0 && !job_.is_closing) job_.snapshots.warn_of_plain_program(member);
    observer_.member_ending(member, exit);
    member.retire_worlds(0);
    exit.job = job_.id;
    exit.member = id;
    exit.mpi = member.mpi;
    exit.was_closed = member.was_closed;
    if (member.running_epoch == job_.epoch) {
        exit.epoch = job_.epoch;
        exit.calls = member.link->page().calls.load();
    }
    job_.gate.forget(id);
    const Seat seat = member.seat;
    job_.members.erase(id);
    job_.node.send(exit);
    release_core(seat);
    observer_.member_ended();
}

}  // namespace ductile::agent
