#include "agent/job/local_job.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <csignal>
#include <set>

#include "agent/process/process_table.hpp"
#include "base/error.hpp"

namespace ductile::agent {
namespace {

/// For a rank to save its work after SIGTERM or SIGINT.
constexpr Duration closing_grace = std::chrono::seconds(2);
/// The ranks of a failed job have said all when they have been silent this long, or at the latest after five times
/// that.
constexpr Duration last_silence = std::chrono::seconds(1);
constexpr uint64_t max_unconfirmed_output = uint64_t{1} << 20;

// Shell scripts use the descriptors below 10 for their own ends.
constexpr int link_descriptor = 20;
constexpr int pmi_descriptor = 21;

/// The user can spare the first epoch the protocol that it does not need.
std::optional<pmi::Protocol> named_protocol(const Variables& environment) {
    const auto entry = environment.find("DUCTILE_PMI");
    if (entry == environment.end() || entry->second.empty()) return std::nullopt;
    if (entry->second == "pmi1") return pmi::Protocol::pmi1;
    if (entry->second == "pmix") return pmi::Protocol::pmix;
    throw Error(fmt::format("DUCTILE_PMI is \"{}\"; set it to pmi1 or pmix, or unset it", entry->second));
}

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

/// A program without libductile cannot try paths, so the one of `ductile doctor` does that for it.
std::string path_probe() {
    const std::string program = io::current_executable();
    return program.substr(0, program.rfind('/')) + "/../libexec/ductile/ductile-probe";
}

}  // namespace

link::Roster roster_of(const Seats& seats) {
    link::Roster roster;
    roster.reserve(seats.size());
    for (const Seat& seat : seats) roster.push_back({.id = seat.identity(), .group = seat.group});
    return roster;
}

LocalJob::LocalJob(Node& node, OpenJob opening, io::Callback on_closed)
    : node_(node),
      id_(opening.job),
      spec_(std::move(opening.spec)),
      environment_(inherited_environment(to_variables(spec_.environment), to_variables(io::current_environment()))),
      world_prefix_(world_prefix(id_, spec_)),
      clock_origin_(monotonic_now() - opening.clock),
      universe_(opening.universe),
      on_closed_(std::move(on_closed)),
      epoch_(opening.epoch) {
    watch_for_stopped_ranks();
}

Member* LocalJob::find(MemberId id) {
    const auto entry = members_.find(id);
    return entry == members_.end() ? nullptr : &entry->second;
}

void LocalJob::handle(const StartMembers& start) {
    if (is_plain() || (restarts() && start.role == Role::successor)) return start_plain(start);
    input_prologue_ = start.input_prologue;
    // A process that stands for a member shares that member's core.
    std::set<MemberId> present;
    for (const auto& [id, member] : members_) {
        if (!member.has_left) present.insert(member.seat.identity());
    }
    std::vector<MemberId> started;
    std::vector<Binder::Process> unbound;
    for (size_t rank = 0; rank < start.seats.size(); ++rank) {
        const Seat& seat = start.seats[rank];
        if (!is_here(seat) || members_.contains(seat.member)) continue;
        plain_.idle.erase(seat.member);
        Member& member = members_[seat.member];
        member.seat = seat;
        member.role = start.role;
        member.tuning = start.tuning;
        member.rank = static_cast<int>(rank);
        if (started.empty() && start.role != Role::newcomer) member.paths = paths_from(node_.name(), start);
        member.is_newcomer = start.role != Role::founder;
        started.push_back(seat.member);
        if (!present.contains(seat.identity())) unbound.emplace_back(id_, seat.identity());
    }

    std::shared_ptr<World> world;
    for (const MemberId id : started) {
        try {
            if (id == started.front()) node_.binder().add(unbound, spec_.binding == Binding::core, threads());
            if (start.role == Role::founder && !world) {
                stage_map(epoch_, start.seats);
                map_.publish();
                protocol_ = named_protocol(environment_);
                if (birth_) protocol_ = birth_->uses_pmix ? pmi::Protocol::pmix : pmi::Protocol::pmi1;
            }
            if (start.role != Role::newcomer && !world) {
                const int leaving = start.role == Role::successor ? count_absent_from(start.seats) : 0;
                world = make_world(fmt::format("from-{}", start.seats.front().member), start.seats, leaving);
            }
            launch(members_.at(id), world);
            if (restarts() && start.role == Role::founder) node_.send(MembersRunning{id_, epoch_, {{id}}});
        } catch (const io::StartError& error) {
            end_member(id, {.status = error.status, .start_error = error.what()});
        } catch (const Error& error) {
            end_member(id, {.status = 126, .start_error = error.what()});
        }
    }
}

/// How many of this node's present ranks have no place in that world.
int LocalJob::count_absent_from(const Seats& seats) const {
    std::set<MemberId> absent;
    for (const auto& [id, member] : members_) {
        if (!member.is_newcomer && !member.has_left) absent.insert(member.seat.identity());
    }
    for (const Seat& seat : seats) absent.erase(seat.identity());
    return static_cast<int>(absent.size());
}

/// The core stays taken while another process stands for the same member.
void LocalJob::release_core(const Seat& seat) {
    const Binder::Process process(id_, seat.identity());
    for (const auto& [id, other] : members_) {
        if (id == seat.member || other.has_left || !other.process || other.seat.identity() != seat.identity()) continue;
        return node_.binder().started(process, other.process->pid());
    }
    node_.binder().remove(process);
}

/// A newcomer has no world until it asks for one.
void LocalJob::launch(Member& member, const std::shared_ptr<World>& world) {
    const MemberId id = member.seat.member;
    const GroupSpec& group = spec_.groups.at(member.seat.group);
    io::ChildSpec child{.command = group.command, .directory = group.directory};
    if (epoch_ > 0)
        child.command.insert(child.command.end(), group.restart_arguments.begin(), group.restart_arguments.end());
    if (restarts() && member.role == Role::trial) child.command = {path_probe()};
    child.cpus = node_.binder().cpus_of({id_, member.seat.identity()});
    child.ignored_signals = node_.warning_signals();
    if (is_plain()) std::erase(child.ignored_signals, spec_.warning_signal);

    World::Admission admission = world ? admit(member, world) : World::Admission();
    Variables& variables = admission.variables;
    if (admission.pmi_socket) {
        child.descriptors[pmi_descriptor] = admission.pmi_socket.get();
        variables["PMI_FD"] = std::to_string(pmi_descriptor);
    }
    Descriptor input;
    if (member.role == Role::founder && member.rank == 0 && !birth_ && !snapshots_.restores(member)) {
        input = input_.open(member, 0);
    } else if (input_prologue_ > 0) {
        input = input_.open(member, 0, input_prologue_);
    }
    if (input) child.descriptors[STDIN_FILENO] = input.get();
    auto [ours, theirs] = link::socket_pair(SOCK_STREAM);
    child.descriptors[link_descriptor] = theirs.get();
    variables[link::descriptor_variable] = std::to_string(link_descriptor);
    if (!group.directory.empty()) variables["PWD"] = group.directory;
    variables.insert(group.environment.begin(), group.environment.end());
    variables.insert(environment_.begin(), environment_.end());
    if (!admission.preload.empty()) {
        std::string& libraries = variables["LD_PRELOAD"];
        libraries += (libraries.empty() ? "" : ":") + admission.preload;
    }
    describe_slots(member, variables);
    files_.admit(member, snapshots_.restores(member), variables);
    child.environment = to_entries(variables);

    member.link = std::make_unique<RankLink>(
        node_.loop(), std::move(ours), [this, &member](const Packet& packet) { receive(member, packet); },
        [this, id](const std::string& cause) { member_failed(id, 1, "cannot be served by its agent: " + cause); });
    member.process = std::make_unique<Process>(
        node_.loop(), std::move(child),
        [this, &member](bool is_error, std::string text) { send_output(member, is_error, std::move(text)); },
        [this, id](io::ExitStatus exit) { end_member(id, {.status = exit.status, .signal = exit.signal}); });
    member.process->pause_output(unconfirmed_output_ > max_unconfirmed_output);
    node_.binder().started({id_, member.seat.identity()}, member.process->pid());
    node_.send(MemberStarted{.job = id_, .member = id, .pid = member.process->pid()});
}

/// `leaving` is how many of this node's processes will be gone by the time that the world runs.
std::shared_ptr<World> LocalJob::make_world(const std::string& label, Seats seats, int leaving) {
    World::Observer& observer = *this;
    return std::make_shared<World>(node_, observer,
                                   World::Plan{.job = id_,
                                               .name = world_prefix_ + label,
                                               .seats = std::move(seats),
                                               .protocol = protocol_,
                                               .is_crowded = node_.binder().is_crowded(leaving * threads()),
                                               .universe = universe_,
                                               .birth = birth_});
}

World::Admission LocalJob::admit(Member& member, const std::shared_ptr<World>& world) const {
    World::Admission admission = world->admit(member.seat.member);
    member.entered_worlds.push_back(world);
    const Variables& own = spec_.groups.at(member.seat.group).environment;
    for (const auto& variable : admission.defaults) {
        if (!environment_.contains(variable.first) && !own.contains(variable.first))
            admission.variables.insert(variable);
    }
    return admission;
}

void LocalJob::end_member(MemberId id, MemberExited exit) {
    Member& member = members_.at(id);
    if (member.link) member.link->receive();
    files_.member_ended(member, exit.signal != 0);
    // An installation may lack the probe, or the job's environment its MPI. That says nothing against the network.
    if (restarts() && member.role == Role::trial && exit.status == 127) report(member, Milestone::ready);
    if (exit.status == 0 && !is_closing_) snapshots_.warn_of_plain_program(member);
    member.retire_worlds(0);
    // To die of the warning is to heed it.
    if (is_plain() && member.has_left && exit.status == 128 + spec_.warning_signal) exit = {};
    exit.job = id_;
    exit.member = id;
    exit.mpi = member.mpi;
    exit.was_closed = member.was_closed;
    if (member.running_epoch == epoch_) {
        exit.epoch = epoch_;
        exit.calls = member.link->page().calls.load();
    }
    gate_.forget(id);
    const Seat seat = member.seat;
    members_.erase(id);
    exit.took_stop_file = withdraw_stop_file();
    node_.send(exit);
    release_core(seat);
    close_if_empty();
}

void LocalJob::handle(const KillMember& kill) {
    end_idle(kill.member);
    if (const Member* member = find(kill.member)) member->process->signal(SIGKILL);
}

void LocalJob::handle(const SignalJob& signal) {
    for (const auto& [id, member] : members_) {
        if (!member.is_newcomer && !member.has_left) member.process->signal(signal.signal);
    }
}

void LocalJob::handle(const CloseJob& close) {
    plain_.idle.clear();
    const bool was_closing = std::exchange(is_closing_, true);
    for (auto& [id, member] : members_) {
        if (close.relaunches && !was_closing) member.was_closed = !is_dying(member.process->pid());
        if (member.is_newcomer) member.process->signal(SIGKILL);  // It has nothing to save.
    }
    step_counting_.cancel();
    const bool awaits = close.awaits_last_words && !was_closing && !has_named_cause_;
    awaits ? await_last_words(close.signal) : end_members(close.signal);
    close_if_empty();
}

void LocalJob::await_last_words(int signal) {
    last_output_ = monotonic_now();
    last_words_ = node_.loop().every(last_silence / 10, [this, signal, latest = last_output_ + 5 * last_silence] {
        const bool all_have_failed =
            std::ranges::all_of(members_, [](const auto& entry) { return entry.second.has_failed; });
        if (all_have_failed || monotonic_now() >= std::min(latest, last_output_ + last_silence)) end_members(signal);
    });
}

void LocalJob::end_members(int signal) {
    for (const auto& [id, member] : members_) {
        member.process->signal(signal);
        member.process->signal(SIGCONT);  // One that is stopped would not get to see it.
    }
    if (!closing_) {
        closing_ = node_.loop().after(closing_grace, [this] {
            for (const auto& [id, member] : members_) member.process->signal(SIGKILL);
        });
    }
    last_words_.cancel();
}

void LocalJob::close_if_empty() {
    if (!is_closing_ || !members_.empty()) return;
    round_.reset();
    closing_ = node_.loop().after(Duration::zero(), on_closed_);
}

void LocalJob::handle(const FenceOut& fence) {
    for (const auto& [id, member] : members_) {
        if (!member.entered_worlds.empty()) member.entered_worlds.back()->finish_fence(fence);
    }
}

void LocalJob::mpi_state_changed(MemberId id, MpiState state) {
    Member* member = find(id);
    if (member == nullptr) return;
    member->mpi = state;
    snapshots_.warn_of_plain_program(*member);
    if (std::exchange(member->has_entered_mpi, true) || member->is_newcomer) return;
    report(*member, Milestone::entered_mpi);
    if (member->rank == 0 && member->link && !member->link->is_welcomed()) {
        node_.send(PlainProgramSeen{id_});
    }
}

void LocalJob::member_failed(MemberId id, int status, const std::string& cause) {
    Member* member = find(id);
    if (member == nullptr || std::exchange(member->has_failed, true)) return;
    if (member->process) member->process->flush_output();
    node_.send(MemberFailed{.job = id_, .member = id, .status = status, .cause = cause});
}

void LocalJob::send_output(const Member& member, bool is_error, std::string text) {
    last_output_ = monotonic_now();
    set_unconfirmed_output(unconfirmed_output_ + text.size());
    node_.send(
        Output{.job = id_, .node = node_.name(), .rank = member.rank, .is_error = is_error, .text = std::move(text)});
}

void LocalJob::handle(const OutputWritten& written) {
    set_unconfirmed_output(unconfirmed_output_ - std::min(unconfirmed_output_, written.bytes));
}

void LocalJob::set_unconfirmed_output(uint64_t bytes) {
    const bool was_paused = std::exchange(unconfirmed_output_, bytes) > max_unconfirmed_output;
    if (was_paused == (bytes > max_unconfirmed_output)) return;
    for (auto& [id, member] : members_) {
        if (member.process) member.process->pause_output(!was_paused);
    }
}

void LocalJob::handle(const Input& input) {
    const Member* member = find(input.member);
    if (member == nullptr || !member->input) return;
    if (input.error.empty()) return member->input->receive(input);
    member_failed(input.member, 1, "cannot be given standard input again: " + input.error);
}

}  // namespace ductile::agent
