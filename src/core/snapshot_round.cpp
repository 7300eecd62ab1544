#include "core/snapshot_round.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "core/naming.hpp"
#include "core/snapshot_copies.hpp"
#include "model/resize_messages.hpp"
#include "snapshot/piece.hpp"

namespace ductile::core {
namespace {

/// To remove files is quick, unless the disk hangs.
constexpr Duration discarding_time = std::chrono::seconds(5);

}  // namespace

SnapshotRound::SnapshotRound(Context& context, JobId job_id, Plan plan)
    : context_(context),
      job_(job_id),
      plan_(std::move(plan)),
      mark_{.number = job().snapshots.last_number + 1,
            .epoch = job().epoch,
            .input_prologue = plan_.seal.mark.input_prologue},
      nodes_(nodes_of(job().seats)) {
    context_.record(SnapshotBegun{job_, mark_.number, plan_.reason});
    std::map<int, int> ranks;
    for (const Seat& seat : job().seats)
        parcels_[seat.node].ranks.push_back({seat.member, seat.group, ranks[seat.group]++});
    for (const auto& [node, parcel] : parcels_) {
        context_.send(NodeNames{node}, HoldForSnapshot{job_, mark_.number, parcel.ranks});
    }
    agreement_ = {context_, job_, round_of_snapshot(mark_.number), nodes_, nodes_};
    enter(Step::agree, {});
}

void SnapshotRound::enter(Step step, NodeNames awaited, int64_t bytes) {
    step_ = step;
    awaited_ = std::move(awaited);
    step_began_ = context_.now();
    deadline_ = context_.after(step == Step::discard ? discarding_time : plan_.step_timeout + time_to_move(bytes));
}

bool SnapshotRound::is_awaited(Step step, int number, const std::string& node) {
    return step_ == step && number == mark_.number && awaited_.erase(node) == 1;
}

bool SnapshotRound::receive(const std::string& node, const Packet& packet, SnapshotCopies& copies) {
    if (step_ == Step::agree && agreement_.receive(context_, node, packet)) {
        follow_agreement(copies);
    } else if (const auto saving = packet.as<NodeSaving>()) {
        if ((step_ != Step::save && step_ != Step::write) || saving->number != mark_.number) return true;
        deadline_ += context_.now() - std::exchange(step_began_, context_.now());
    } else if (const auto report = packet.as<NodeSaved>()) {
        if (is_awaited(Step::save, report->number, node)) saved(node, *report, copies);
    } else if (const auto pieces = packet.as<PiecesCopied>();
               pieces && step_ == Step::copy && pieces->number == mark_.number) {
        copied(node, *pieces, copies);
    } else if (const auto files = packet.as<PiecesWritten>()) {
        if (is_awaited(Step::write, files->number, node)) written(node, *files);
    } else if (const auto seal = packet.as<SnapshotSealed>()) {
        if (is_awaited(Step::seal, seal->number, node)) sealed(node, *seal);
    } else if (const auto discarded = packet.as<FilesDiscarded>()) {
        if (is_awaited(Step::discard, discarded->number, node) && awaited_.empty()) enter(Step::over, {});
    } else {
        return false;
    }
    return true;
}

void SnapshotRound::follow_agreement(SnapshotCopies& copies) {
    if (!agreement_.obstacle().empty()) return fail(agreement_.obstacle());
    if (agreement_.step() != Agreement::Step::reached) {
        step_began_ = agreement_.step_began();
        deadline_ = step_began_ + plan_.step_timeout;
        return;
    }
    enter(Step::save, nodes_);
    for (const std::string& saver : nodes_) copies.mark_untidy(saver);
    context_.send(nodes_, SaveSnapshot{job_, mark_.number, plan_.suspends, plan_.suspends ? plan_.seal.folder : ""});
}

void SnapshotRound::saved(const std::string& node, const NodeSaved& saved, SnapshotCopies& copies) {
    parcels_.at(node) = {saved.ranks, saved.bytes, {node}};
    mark_.call = std::max(mark_.call, saved.call);
    mark_.time = std::max(mark_.time, saved.time);
    mark_.input_position = std::max(mark_.input_position, saved.input_position);
    pause_ = std::max(pause_, saved.pause);
    if (error_.empty()) error_ = saved.error;
    for (const TrackedByRank& other : saved.tracked) {
        const TrackedByRank& first = tracked_.try_emplace(other.group, other).first->second;
        if (error_.empty()) error_ = snapshot::disagreement(first.rank, first.tracked, other.rank, other.tracked);
    }
    if (!awaited_.empty()) return;
    if (!error_.empty()) return fail(error_);
    if (plan_.suspends) return write();
    context_.send(nodes_, EndSnapshot{job_, mark_.number});
    copy(copies);
}

void SnapshotRound::copy(SnapshotCopies& copies) {
    std::vector<Parcel> parcels;
    for (const auto& [node, parcel] : parcels_) parcels.push_back(parcel);
    const auto places = copies.places_for(parcels);
    int64_t largest = 0;
    for (size_t index = 0; index < parcels.size(); ++index) {
        const Parcel& parcel = parcels[index];
        const auto target = std::ranges::find_if(
            places[index], [&](const std::string& node) { return node != parcel.holders.front(); });
        if (target == places[index].end()) continue;
        targets_[static_cast<int>(index)] = *target;
        largest = std::max(largest, parcel.bytes);
        copies.mark_untidy(*target);
        context_.send(NodeNames{*target}, CopyPieces{job_, mark_.number, static_cast<int>(index),
                                                     pieces_of(parcel.ranks, mark_.number), parcel.holders});
    }
    enter(Step::copy, {}, largest);
    if (targets_.empty()) complete(copies);
}

void SnapshotRound::copied(const std::string& node, const PiecesCopied& copied, SnapshotCopies& copies) {
    if (!targets_.contains(copied.parcel) || targets_.at(copied.parcel) != node) return;
    // One copy will not do: the fault may well be with the node that has it.
    if (!copied.error.empty()) {
        copies.shun(node);
        return copying_failed(fmt::format("cannot copy it to {} {}", node, copied.error));
    }
    targets_.erase(copied.parcel);
    std::next(parcels_.begin(), copied.parcel)->second.holders.push_back(node);
    if (targets_.empty()) complete(copies);
}

void SnapshotRound::copying_failed(const std::string& cause) {
    if (plan_.seal.folder.empty()) return fail(cause);
    failure_ = cause;
    context_.record(SnapshotFailed{job_, mark_.number, cause});
    targets_.clear();
    write();
}

void SnapshotRound::complete(SnapshotCopies& copies) {
    SnapshotTaken taken{job_, mark_, pause_};
    for (const auto& [node, parcel] : parcels_) taken.parcels.push_back(parcel);
    copies.supersede();
    context_.record(taken);
    is_taken_ = true;
    plan_.seal.folder.empty() ? enter(Step::over, {}) : write();
}

void SnapshotRound::write() {
    int64_t bytes = 0;
    for (const auto& [node, parcel] : parcels_) {
        context_.send(NodeNames{node}, WritePieces{job_, mark_.number, plan_.seal.folder, parcel.ranks});
        bytes += parcel.bytes;
    }
    enter(Step::write, nodes_, bytes);
}

void SnapshotRound::written(const std::string& node, const PiecesWritten& written) {
    if (error_.empty() && !written.error.empty()) error_ = fmt::format("on {}, {}", node, written.error);
    std::ranges::copy(written.files, std::back_inserter(plan_.seal.files));
    if (!awaited_.empty()) return;
    if (!error_.empty()) return fail(error_);
    if (!context_.state().nodes.contains(plan_.scribe)) plan_.scribe = node;
    plan_.seal.mark = mark_;
    if (mark_.input_position > 0)
        plan_.seal.notes["input"] = fmt::format("{} {}", mark_.input_prologue, mark_.input_position);
    context_.send(NodeNames{plan_.scribe}, plan_.seal);
    enter(Step::seal, {plan_.scribe});
}

void SnapshotRound::sealed(const std::string& node, const SnapshotSealed& sealed) {
    if (!sealed.error.empty()) return fail(fmt::format("on {}, {}", node, sealed.error));
    context_.record(SnapshotWritten{job_, mark_, plan_.seal.folder});
    if (plan_.suspends) {
        context_.record(JobSuspended{job_, plan_.seal.folder, plan_.reason});
        context_.send(nodes_, EndSnapshot{job_, mark_.number, true});
    }
    enter(Step::over, {});
}

void SnapshotRound::fail(const std::string& cause) {
    if (step_ >= Step::discard) return;
    failure_ = cause;
    context_.record(SnapshotFailed{job_, mark_.number, cause});
    if (step_ <= Step::save || plan_.suspends) context_.send(nodes_, EndSnapshot{job_, mark_.number});
    // Once a seal has been asked for, the files may be the folder's snapshot, and only a sweep can tell.
    if (step_ != Step::write) return enter(Step::over, {});
    context_.send(nodes_, DiscardFiles{job_, mark_.number, plan_.seal.folder});
    enter(Step::discard, nodes_);
}

bool SnapshotRound::needs(const std::string& node) const {
    if (step_ != Step::copy) return is_agreed() && awaited_.contains(node);
    return nodes_.contains(node) ||
           std::ranges::any_of(targets_, [&](const auto& copy) { return copy.second == node; });
}

void SnapshotRound::review(SnapshotCopies& copies) {
    const auto is_lost = [this](const std::string& node) { return !context_.state().nodes.contains(node); };
    // To seal twice does no harm, and the folder is then swept.
    if (step_ == Step::seal && is_lost(plan_.scribe) && !std::ranges::all_of(nodes_, is_lost)) {
        plan_.scribe = *std::ranges::find_if_not(nodes_, is_lost);
        context_.send(NodeNames{plan_.scribe}, plan_.seal);
        enter(Step::seal, {plan_.scribe});
    }
    NodeNames vital = step_ == Step::agree ? nodes_ : awaited_;
    for (const auto& [index, target] : targets_) vital.insert(target);
    for (const auto& [node, parcel] : parcels_) {
        if (step_ <= Step::copy) vital.insert(parcel.holders.begin(), parcel.holders.end());
    }
    if (step_ < Step::discard) {
        if (const auto lost = std::ranges::find_if(vital, is_lost); lost != vital.end()) {
            fail(fmt::format("node {} was lost", *lost));
        } else if ((!awaits_first_rank() || plan_.suspends) && context_.due(deadline_)) {
            for (const auto& [index, target] : targets_) copies.shun(target);
            step_ == Step::copy ? copying_failed(describe_delay()) : fail(describe_delay());
        }
    }
    if (step_ != Step::discard) return;
    std::erase_if(awaited_, is_lost);
    if (awaited_.empty() || context_.due(deadline_)) enter(Step::over, {});
}

std::string SnapshotRound::describe_delay() const {
    const std::string time = format_duration(deadline_ - step_began_) + " (--resize-timeout)";
    const std::string late = name_some({awaited_.begin(), awaited_.end()});
    if (step_ == Step::agree) return agreement_.describe_delay(time);
    if (step_ == Step::save) return fmt::format("a rank on {} made no progress in saving its data for {}", late, time);
    if (step_ == Step::copy) return fmt::format("the copy to {} did not end within {}", targets_.begin()->second, time);
    return fmt::format("{} did not finish writing to {} within {}", late, plan_.seal.folder, time);
}

}  // namespace ductile::core
