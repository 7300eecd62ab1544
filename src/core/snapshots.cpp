#include "core/snapshots.hpp"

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

SealSnapshot seal_for(JobId job, const JobSpec& spec, MemberId next_member) {
    SealSnapshot seal{.job = job, .folder = spec.snapshot_dir, .name = spec.name, .next_member = next_member};
    std::vector<std::string> commands;
    for (const GroupSpec& group : spec.groups) {
        seal.notes[snapshot::arguments_key(seal.groups.size())] = snapshot::quote_arguments(group.command);
        seal.groups.push_back(group.name);
        commands.push_back(join(group.command, " "));
    }
    seal.notes["command"] = join(commands, " : ");
    return seal;
}

}  // namespace

std::vector<std::string> Snapshots::review(const Situation& situation) {
    is_restoring_ = situation.is_restoring;
    if (round_) round_->review(copies_);
    if (round_ && round_->is_over()) conclude_round(situation);
    if (round_ && !has_told_of_wait_ && round_->is_kept_waiting()) {
        has_told_of_wait_ = true;
        notices_.push_back(fmt::format(
            "{}: snapshot {} has waited {} for a call of ductile_should_resize or ductile_sync, and waits on",
            job().name, job().snapshots.last_number, format_duration(situation.spec.resize_timeout)));
    }
    if (!is_closed_ && !job().snapshots.is_suspended) {
        copies_.review(situation.spec.resize_timeout, !is_restoring_ && !(round_ && round_->keeps_pieces()));
        if (!round_ && situation.can_begin) begin_if_due(situation);
        if (suspension_ && !round_ && context_.due(suspension_->deadline)) {
            refuse_suspension(fmt::format("it did not compute in an epoch of libductile within {}",
                                          format_duration(suspension_->deadline - suspension_->since)),
                              !situation.must_end);
        }
    }
    return std::exchange(notices_, {});
}

void Snapshots::begin_if_due(const Situation& situation) {
    const JobSpec& spec = situation.spec;
    if (spec.snapshot_every && !next_periodic_) next_periodic_ = context_.now() + *spec.snapshot_every;
    if (!suspension_ && !is_requested_ && !(next_periodic_ && context_.due(*next_periodic_))) return;

    const NodeNames nodes = nodes_of(job().seats);
    if (!nodes.contains(scribe_)) scribe_ = job().seats.front().node;
    SnapshotRound::Plan plan{.reason = is_requested_ ? "the program asked" : "it was due",
                             .seal = seal_for(job_, spec, situation.next_member),
                             .scribe = scribe_,
                             .step_timeout = spec.resize_timeout};
    plan.seal.mark.input_prologue = situation.input_prologue;
    if (suspension_) {
        plan.reason = suspension_->reason;
        plan.suspends = true;
        plan.seal.folder = suspension_->folder;
    }
    serves_request_ = !suspension_ && std::exchange(is_requested_, false);
    round_.emplace(context_, job_, std::move(plan));
}

void Snapshots::conclude_round(const Situation& situation) {
    const JobSpec& spec = situation.spec;
    const std::string failure = round_->failure();
    const bool suspends = is_suspending();
    const auto& on_disk = job().snapshots.on_disk;
    const bool is_written = on_disk && on_disk->mark.number == job().snapshots.last_number;
    const std::string what = round_->is_taken() ? "is only in memory" : is_written ? "is only on disk" : "has failed";
    round_.reset();
    context_.touch();
    if (suspends) {
        if (!failure.empty()) refuse_suspension(failure, !situation.must_end);
        return;
    }
    if (!failure.empty()) {
        complain(failure, fmt::format("snapshot {} {}: {}", job().snapshots.last_number, what, failure));
    } else if (!std::exchange(complaints_, {}).empty()) {
        notices_.push_back(fmt::format("{}: snapshot {} is complete", job().name, job().snapshots.last_number));
    }
    if (!spec.snapshot_every) return;
    retry_time_ =
        failure.empty() ? Duration() : std::min(std::max(2 * retry_time_, first_retry_time), *spec.snapshot_every);
    next_periodic_ = context_.now() + (failure.empty() ? *spec.snapshot_every : retry_time_);
}

/// A fault that lasts is told once, though its ranks and sizes vary. The log has each time.
void Snapshots::complain(std::string cause, const std::string& notice) {
    std::erase_if(cause, [](char letter) { return letter == '.' || (letter >= '0' && letter <= '9'); });
    constexpr size_t most_complaints = 5;
    if (complaints_.size() == most_complaints || !complaints_.insert(cause).second) return;
    notices_.push_back(job().name + ": " + notice);
}

bool Snapshots::receive(const std::string& node, const Packet& packet) {
    if (round_ && round_->receive(node, packet, copies_)) return true;
    if (packet.is<SnapshotRequested>()) {
        // Ranks that all ask at one step are served by one snapshot, unless they are past its call already.
        (round_ && !round_->is_agreed() ? serves_request_ : is_requested_) = true;
        context_.touch();
    } else if (const auto copied = packet.as<PiecesCopied>()) {
        if (const auto cause = copies_.receive(node, *copied)) complain("a copy to " + node, *cause);
    } else if (const auto sought = packet.as<PeerSought>()) {
        introduce(*sought);
    } else if (const auto found = packet.as<PeerFound>()) {
        context_.send(NodeNames{found->asker}, packet);
    } else {
        // These come too late for their round.
        return packet.is<NodeSaving>() || packet.is<NodeSaved>() || packet.is<PiecesWritten>() ||
               packet.is<SnapshotSealed>() || packet.is<FilesDiscarded>();
    }
    return true;
}

void Snapshots::introduce(const PeerSought& sought) {
    if (context_.state().nodes.contains(sought.peer)) return context_.send(NodeNames{sought.peer}, sought);
    context_.send(NodeNames{sought.asker},
                  PeerFound{.job = job_, .question = sought.question, .error = "it has left the pool"});
}

void Snapshots::suspend(const std::string& folder, const std::string& reason, std::optional<LinkId> waiter,
                        Duration patience) {
    if (suspension_ && suspension_->folder != folder) {
        throw Error(fmt::format("{} is being suspended into {} already", job().name, suspension_->folder));
    }
    if (!suspension_) suspension_ = {folder, reason, context_.now(), context_.after(patience)};
    if (waiter) suspension_->waiters.push_back(*waiter);
    if (!is_suspending()) yield("the job is to be suspended");
}

void Snapshots::refuse_suspension(const std::string& cause, bool goes_on) {
    const Suspension suspension = *std::exchange(suspension_, std::nullopt);
    rest_until_ = context_.after(rest_after_refusal);
    const std::string message =
        fmt::format("cannot suspend {}: {}{}", job().name, cause, goes_on && !is_closed_ ? "; the job goes on" : "");
    for (const LinkId link : suspension.waiters) context_.finish(link, 1, message);
    if (suspension.waiters.empty()) notices_.push_back(message);
}

/// Through no fault of its own, so whatever it was for is still wanted.
void Snapshots::drop_round(const std::string& cause) {
    round_->fail(cause);
    round_.reset();
    is_requested_ = is_requested_ || serves_request_;
}

void Snapshots::yield(const std::string& cause) {
    if (round_ && !round_->is_agreed()) drop_round(cause);
}

void Snapshots::interrupt(const std::string& cause) {
    if (round_ && !round_->is_on_disk_steps() && !round_->is_over()) drop_round(cause);
    // The program's request was about a state that is gone.
    is_requested_ = false;
}

void Snapshots::restore_on(const Seats& seats) {
    const Restorable source = job().snapshots.restorable();
    if (!source.mark) return;
    RestoreSnapshot restore{.job = job_, .number = source.mark->number, .folder = source.folder, .seats = seats};
    if (source.folder.empty()) restore.parcels = job().snapshots.in_memory->parcels;
    is_restoring_ = true;
    context_.send(nodes_of(seats), restore);
}

void Snapshots::wind_down() {
    const std::string cause = "the program finished first";
    yield(cause);
    if (suspension_ && !is_suspending() && !job().snapshots.is_suspended) refuse_suspension(cause, false);
}

void Snapshots::close(const std::string& cause) {
    is_closed_ = true;
    interrupt(cause);
    if (suspension_ && !is_suspending() && !job().snapshots.is_suspended) refuse_suspension(cause);
}

void Snapshots::discard() {
    if (round_) drop_round("the job ended before it was on disk");
    copies_.discard();
    if (suspension_ && !job().snapshots.is_suspended) refuse_suspension("it ended before its snapshot was on disk");
}

void Snapshots::answer_waiters() {
    if (!suspension_) return;
    for (const LinkId link : suspension_->waiters) {
        context_.finish(link, 0, fmt::format("{} is suspended in {}", job().name, suspension_->folder));
    }
}

bool Snapshots::needs(const std::string& node) const {
    if (round_ && round_->needs(node)) return true;
    if (is_closed_ || job().snapshots.is_suspended) return false;
    return copies_.needs(node, is_restoring_);
}

}  // namespace ductile::core
