#include "core/snapshots/snapshots.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "snapshot/arguments.hpp"

namespace ductile::core {
namespace {

/// After a failure the next try comes this soon, and then ever later, up to the job's interval.
constexpr Duration first_retry_time = std::chrono::seconds(2);
constexpr Duration rest_after_refusal = std::chrono::seconds(10);

snapshot::Manifest manifest_for(const JobState& job, const JobSpec& spec, MemberId next_member) {
    snapshot::Manifest manifest{.job = spec.name, .next_member = next_member};
    std::vector<std::string> commands;
    for (int index = 0; const GroupSpec& group : spec.groups) {
        manifest.notes[snapshot::arguments_key(manifest.groups.size())] = snapshot::quote_arguments(group.command);
        manifest.groups.push_back({group.name, job.group_size(index++)});
        commands.push_back(join(group.command, " "));
    }
    manifest.notes["command"] = join(commands, " : ");
    manifest.notes["kept"] = std::to_string(spec.kept_snapshots);
    if (!spec.simulation.empty()) manifest.notes["simulation"] = spec.simulation;
    return manifest;
}

}  // namespace

std::vector<std::string> Snapshots::review(const Situation& situation) {
    // Such a program keeps its own files, and core/job/restarts sees to its suspension.
    if (situation.spec.mode == Mode::restart) return std::exchange(state_.notices, {});
    state_.is_restoring = situation.is_restoring;
    if (state_.round && !situation.awaits_peers) {
        if (round().is_put_off()) round().hold();
        if (round().is_standing()) round().save(copies_);
    }
    if (state_.round) round().review(copies_);
    if (state_.round && round().is_over()) conclude_round(situation);
    if (state_.round && !state_.has_told_of_wait && round().is_kept_waiting()) {
        state_.has_told_of_wait = true;
        state_.notices.push_back(fmt::format(
            "{}: snapshot {} has waited {} for a call of ductile_should_resize or ductile_sync, and waits on",
            job().name, job().snapshots.last_number, format_duration(situation.spec.resize_timeout)));
    }
    if (!state_.is_closed && !job().snapshots.is_suspended) {
        copies_.review(situation.spec.resize_timeout,
                       !state_.is_restoring && !(state_.round && round().keeps_pieces()));
        if (!state_.round && situation.can_begin) begin_if_due(situation);
        if (state_.suspension && !state_.round && context_.due(state_.suspension->deadline)) {
            refuse_suspension(fmt::format("it did not compute in an epoch of libductile within {}",
                                          format_duration(state_.suspension->deadline - state_.suspension->since)),
                              !situation.must_end);
        }
    }
    return std::exchange(state_.notices, {});
}

void Snapshots::begin_if_due(const Situation& situation) {
    const JobSpec& spec = situation.spec;
    if (spec.snapshot_every && !state_.next_periodic) state_.next_periodic = context_.now() + *spec.snapshot_every;
    if (!state_.suspension && !state_.is_requested && !(state_.next_periodic && context_.due(*state_.next_periodic)))
        return;

    const NodeNames nodes = nodes_of(job().seats);
    if (!nodes.contains(state_.sealer)) state_.sealer = job().seats.front().node;
    SnapshotRound::Plan plan{.reason = state_.is_requested ? "the program asked" : "it was due",
                             .seal = {job_, spec.snapshot_dir, manifest_for(job(), spec, situation.next_member),
                                      spec.kept_snapshots, spec.file_permissions},
                             .sealer = state_.sealer,
                             .step_timeout = spec.resize_timeout,
                             .input_prologue = situation.input_prologue};
    if (state_.suspension) {
        plan.reason = state_.suspension->reason;
        plan.suspends = true;
        plan.seal.folder = state_.suspension->folder;
    }
    state_.serves_request = !state_.suspension && std::exchange(state_.is_requested, false);
    state_.copies.spill = {spec.snapshot_scratch, spec.snapshot_dir};
    state_.round.emplace();
    round().begin(std::move(plan));
}

void Snapshots::conclude_round(const Situation& situation) {
    const JobSpec& spec = situation.spec;
    const std::string failure = round().failure();
    const bool suspends = is_suspending();
    const auto& on_disk = job().snapshots.on_disk;
    const bool is_written = on_disk && on_disk->mark.number == job().snapshots.last_number;
    const std::string what = round().is_taken() ? "is only in memory" : is_written ? "is only on disk" : "has failed";
    state_.round.reset();
    context_.touch();
    if (suspends) {
        if (!failure.empty()) refuse_suspension(failure, !situation.must_end);
        return;
    }
    if (!failure.empty()) {
        complain(failure, fmt::format("snapshot {} {}: {}", job().snapshots.last_number, what, failure));
    } else if (!std::exchange(state_.complaints, {}).empty()) {
        state_.notices.push_back(fmt::format("{}: snapshot {} is complete", job().name, job().snapshots.last_number));
    }
    if (!spec.snapshot_every) return;
    state_.retry_time = failure.empty()
                            ? Duration()
                            : std::min(std::max(2 * state_.retry_time, first_retry_time), *spec.snapshot_every);
    state_.next_periodic = context_.now() + (failure.empty() ? *spec.snapshot_every : state_.retry_time);
}

/// A fault that lasts is told once, though its ranks and sizes vary. The log has each time.
void Snapshots::complain(std::string cause, const std::string& notice) {
    std::erase_if(cause, [](char letter) { return letter == '.' || (letter >= '0' && letter <= '9'); });
    constexpr size_t most_complaints = 5;
    if (state_.complaints.size() == most_complaints || !state_.complaints.insert(cause).second) return;
    state_.notices.push_back(job().name + ": " + notice);
}

bool Snapshots::receive(const std::string& node, const Packet& packet) {
    if (state_.round && round().receive(node, packet, copies_)) return true;
    if (packet.is<SnapshotRequested>()) {
        // Ranks that all ask at one step are served by one snapshot, unless they are past its call already.
        (state_.round && !round().is_agreed() ? state_.serves_request : state_.is_requested) = true;
        context_.touch();
    } else if (const auto copied = packet.as<PiecesCopied>()) {
        if (const auto cause = copies_.receive(node, *copied)) complain("a copy to " + node, *cause);
    } else if (const auto sought = packet.as<PeerSought>()) {
        introduce(*sought);
    } else if (const auto found = packet.as<PeerFound>()) {
        context_.send(NodeNames{found->asker}, packet);
    } else {
        // These come too late for their round.
        return packet.is<SnapshotPrepared>() || packet.is<NodeSaving>() || packet.is<NodeSaved>() ||
               packet.is<PiecesWritten>() || packet.is<FilesDiscarded>();
    }
    return true;
}

void Snapshots::introduce(const PeerSought& sought) {
    if (context_.pool().nodes.contains(sought.peer)) return context_.send(NodeNames{sought.peer}, sought);
    context_.send(NodeNames{sought.asker},
                  PeerFound{.job = job_, .question = sought.question, .error = "it has left the pool"});
}

void Snapshots::suspend(const std::string& folder, const std::string& reason, std::optional<LinkId> waiter,
                        Duration patience) {
    if (state_.suspension && state_.suspension->folder != folder) {
        throw Error(fmt::format("{} is being suspended into {} already", job().name, state_.suspension->folder));
    }
    if (!state_.suspension)
        state_.suspension = {folder, reason, context_.now(), context_.after(patience), context_.now() + patience / 4};
    if (waiter) state_.suspension->waiters.push_back(*waiter);
    if (!is_suspending()) yield("the job is to be suspended");
}

void Snapshots::refuse_suspension(const std::string& cause, bool goes_on) {
    const Suspension suspension = *std::exchange(state_.suspension, std::nullopt);
    state_.rest_until = context_.after(rest_after_refusal);
    const std::string message = fmt::format("cannot suspend {}: {}{}", job().name, cause,
                                            goes_on && !state_.is_closed ? "; the job goes on" : "");
    for (const LinkId link : suspension.waiters) context_.finish(link, 1, message);
    if (suspension.waiters.empty()) state_.notices.push_back(message);
}

/// Through no fault of its own, so whatever it was for is still wanted.
void Snapshots::drop_round(const std::string& cause) {
    round().fail(cause);
    state_.round.reset();
    state_.is_requested = state_.is_requested || state_.serves_request;
}

void Snapshots::yield(const std::string& cause) {
    if (state_.round && !round().is_agreed()) drop_round(cause);
}

void Snapshots::interrupt(const std::string& cause) {
    if (state_.round && !round().is_on_disk_steps() && !round().is_over()) drop_round(cause);
    // The program's request was about a state that is gone.
    state_.is_requested = false;
}

void Snapshots::restore_on(const Seats& seats) {
    const Restorable source = job().snapshots.restorable();
    if (!source.mark) return;
    RestoreSnapshot restore{.job = job_, .number = source.mark->number, .folder = source.folder, .seats = seats};
    if (source.folder.empty()) restore.parcels = job().snapshots.in_memory->parcels;
    state_.is_restoring = true;
    context_.send(nodes_of(seats), restore);
}

void Snapshots::wind_down() {
    const std::string cause = "the program finished first";
    yield(cause);
    if (state_.suspension && !is_suspending() && !job().snapshots.is_suspended) refuse_suspension(cause, false);
}

void Snapshots::close(const std::string& cause) {
    state_.is_closed = true;
    interrupt(cause);
    if (state_.suspension && !is_suspending() && !job().snapshots.is_suspended) refuse_suspension(cause);
}

void Snapshots::discard() {
    if (state_.round) drop_round("the job ended before it was on disk");
    copies_.discard();
    if (state_.suspension && !job().snapshots.is_suspended)
        refuse_suspension("it ended before its snapshot was on disk");
}

void Snapshots::answer_waiters() {
    if (!state_.suspension) return;
    for (const LinkId link : state_.suspension->waiters) {
        context_.finish(link, 0, fmt::format("{} is suspended in {}", job().name, state_.suspension->folder));
    }
}

bool Snapshots::needs(const std::string& node) const {
    if (state_.round && round().needs(node)) return true;
    if (state_.is_closed || job().snapshots.is_suspended) return false;
    return copies_.needs(node, state_.is_restoring);
}

}  // namespace ductile::core
