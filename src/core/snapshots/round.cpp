#include "core/snapshots/round.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "core/snapshots/copies.hpp"
#include "core/state/naming.hpp"
#include "snapshot/arguments.hpp"
#include "snapshot/piece.hpp"

namespace ductile::core {
namespace {

/// To remove files is quick, unless the disk hangs.
constexpr Duration discarding_time = std::chrono::seconds(5);

/// One of `nodes` if any is left, and else another, which may share the folder too. The pool must have a node.
std::string node_for_folder(const PoolState& pool, const NodeNames& nodes) {
    const auto left = std::ranges::find_if(nodes, [&](const std::string& node) { return pool.nodes.contains(node); });
    return left != nodes.end() ? *left : pool.nodes.begin()->first;
}

}  // namespace

void SnapshotRound::begin(Plan plan) {
    state_.mark = {
        .number = job().snapshots.last_number + 1, .epoch = job().epoch, .input_prologue = plan.input_prologue};
    state_.plan = std::move(plan);
    state_.nodes = nodes_of(job().seats);
    context_.record(SnapshotBegun{job_, state_.mark.number, state_.plan.reason});
    std::map<int, int> ranks;
    std::map<std::string, std::vector<SavedRank>> by_node;
    for (const Seat& seat : job().seats) by_node[seat.node].push_back({seat.member, seat.group, ranks[seat.group]++});
    for (const auto& [node, there] : by_node) state_.parcels.push_back({there, 0, {node}});
    if (state_.plan.suspends) return hold();
    context_.send(state_.nodes, PrepareSnapshot{job_, state_.mark.number});
    enter(Step::prepare, state_.nodes);
}

void SnapshotRound::hold() {
    for (const Parcel& parcel : state_.parcels)
        context_.send(NodeNames{parcel.holders.front()}, HoldForSnapshot{job_, state_.mark.number, parcel.ranks});
    state_.agreement = Agreement::begin(context_, job_, link::Round::of_snapshot(state_.mark.number), job().nodes);
    enter(Step::agree, {});
}

void SnapshotRound::enter(Step step, NodeNames awaited, int64_t bytes) {
    state_.step = step;
    state_.awaited = std::move(awaited);
    state_.step_began = context_.now();
    state_.deadline =
        context_.after(step == Step::discard ? discarding_time : state_.plan.step_timeout + time_to_move(bytes));
}

bool SnapshotRound::is_awaited(Step step, int number, const std::string& node) {
    return state_.step == step && number == state_.mark.number && state_.awaited.erase(node) == 1;
}

bool SnapshotRound::receive(const std::string& node, const Packet& packet, SnapshotCopies& copies) {
    if (state_.step == Step::agree && state_.agreement.receive(context_, {context_.id_of(node)}, packet)) {
        follow_agreement();
        // A review decides when a suspension saves.
        if (is_standing()) state_.plan.suspends ? context_.touch() : save(copies);
    } else if (const auto prepared = packet.as<SnapshotPrepared>()) {
        if (is_awaited(Step::prepare, prepared->number, node) && state_.awaited.empty()) hold();
    } else if (const auto saving = packet.as<NodeSaving>()) {
        if (state_.step < Step::save || state_.step > Step::write || saving->number != state_.mark.number) return true;
        state_.deadline += context_.now() - std::exchange(state_.step_began, context_.now());
    } else if (const auto report = packet.as<NodeSaved>()) {
        if (is_awaited(Step::save, report->number, node)) saved(node, *report, copies);
    } else if (const auto pieces = packet.as<PiecesCopied>();
               pieces && state_.step == Step::copy && pieces->number == state_.mark.number) {
        copied(node, *pieces, copies);
    } else if (const auto files = packet.as<PiecesWritten>()) {
        if (is_awaited(Step::seal, files->number, node)) sealed(node, *files);
        if (is_awaited(Step::write, files->number, node)) written(node, *files);
    } else if (const auto discarded = packet.as<FilesDiscarded>()) {
        if (is_awaited(Step::discard, discarded->number, node) && state_.awaited.empty()) enter(Step::over, {});
    } else {
        return false;
    }
    return true;
}

void SnapshotRound::follow_agreement() {
    if (!state_.agreement.obstacle.empty()) return fail(state_.agreement.obstacle);
    state_.step_began = state_.agreement.step_began;
    state_.deadline = state_.step_began + state_.plan.step_timeout;
}

void SnapshotRound::put_off() {
    context_.send(state_.nodes, EndSnapshot{job_, state_.mark.number});
    enter(Step::prepare, {});
}

void SnapshotRound::save(SnapshotCopies& copies) {
    enter(Step::save, state_.nodes);
    for (const std::string& saver : state_.nodes) copies.mark_untidy(saver);
    context_.send(state_.nodes, SaveSnapshot{job_, state_.mark.number, state_.plan.suspends, state_.plan.seal.folder});
}

void SnapshotRound::saved(const std::string& node, const NodeSaved& saved, SnapshotCopies& copies) {
    const auto maker = [](const Parcel& parcel) { return parcel.holders.front(); };
    *std::ranges::lower_bound(state_.parcels, node, {}, maker) = {saved.ranks, saved.bytes, {node}};
    state_.mark.call = std::max(state_.mark.call, saved.call);
    state_.mark.time = std::max(state_.mark.time, saved.time);
    state_.mark.input_position = std::max(state_.mark.input_position, saved.input_position);
    state_.pause = std::max(state_.pause, saved.pause);
    if (state_.error.empty()) state_.error = saved.error;
    for (const TrackedByRank& other : saved.tracked) {
        const TrackedByRank& first = state_.tracked.try_emplace(other.group, other).first->second;
        if (state_.error.empty())
            state_.error = snapshot::disagreement(first.rank, first.tracked, other.rank, other.tracked);
    }
    if (!state_.awaited.empty()) return;
    if (!state_.error.empty()) return fail(state_.error);
    if (state_.plan.suspends) return write();
    context_.send(state_.nodes, EndSnapshot{job_, state_.mark.number});
    copy(copies);
}

void SnapshotRound::copy(SnapshotCopies& copies) {
    const std::vector<Parcel>& parcels = state_.parcels;
    const auto places = copies.places_for(parcels);
    int64_t largest = 0;
    for (size_t index = 0; index < parcels.size(); ++index) {
        const Parcel& parcel = parcels[index];
        const auto target = std::ranges::find_if(
            places[index], [&](const std::string& node) { return node != parcel.holders.front(); });
        if (target == places[index].end()) continue;
        state_.targets[static_cast<int>(index)] = *target;
        largest = std::max(largest, parcel.bytes);
        copies.mark_untidy(*target);
        copies.order_copy(*target, state_.mark.number, static_cast<int>(index), parcel);
    }
    enter(Step::copy, {}, largest);
    if (state_.targets.empty()) complete(copies);
}

void SnapshotRound::copied(const std::string& node, const PiecesCopied& copied, SnapshotCopies& copies) {
    if (!state_.targets.contains(copied.parcel) || state_.targets.at(copied.parcel) != node) return;
    // One copy will not do: the fault may well be with the node that has it.
    if (!copied.error.empty()) {
        copies.shun(node);
        return copying_failed(fmt::format("cannot copy it to {} {}", node, copied.error));
    }
    state_.targets.erase(copied.parcel);
    state_.parcels.at(static_cast<size_t>(copied.parcel)).holders.push_back(node);
    if (state_.targets.empty()) complete(copies);
}

void SnapshotRound::copying_failed(const std::string& cause) {
    if (state_.plan.seal.folder.empty()) return fail(cause);
    state_.failure = cause;
    context_.record(SnapshotFailed{job_, state_.mark.number, cause});
    state_.targets.clear();
    write();
}

void SnapshotRound::complete(SnapshotCopies& copies) {
    copies.supersede();
    context_.record(SnapshotTaken{job_, state_.mark, state_.pause, state_.parcels});
    state_.is_taken = true;
    state_.plan.seal.folder.empty() ? enter(Step::over, {}) : write();
}

void SnapshotRound::write() {
    int64_t bytes = 0;
    for (const Parcel& parcel : state_.parcels) {
        context_.send(NodeNames{parcel.holders.front()}, WritePieces{job_, state_.mark.number, state_.plan.seal.folder,
                                                                     parcel.ranks, state_.plan.seal.permissions});
        bytes += parcel.bytes;
    }
    enter(Step::write, state_.nodes, bytes);
}

void SnapshotRound::written(const std::string& node, const PiecesWritten& written) {
    if (state_.error.empty() && !written.error.empty()) state_.error = fmt::format("on {}, {}", node, written.error);
    snapshot::Manifest& manifest = state_.plan.seal.manifest;
    std::ranges::copy(written.files, std::back_inserter(manifest.pieces));
    if (!state_.awaited.empty()) return;
    if (!state_.error.empty()) return fail(state_.error);
    if (!context_.pool().nodes.contains(state_.plan.sealer)) state_.plan.sealer = node;
    manifest.number = state_.mark.number;
    manifest.epoch = state_.mark.epoch;
    manifest.call = state_.mark.call;
    manifest.time = state_.mark.time;
    snapshot::note_input(manifest.notes, state_.mark.input_prologue, state_.mark.input_position);
    context_.send(NodeNames{state_.plan.sealer}, state_.plan.seal);
    enter(Step::seal, {state_.plan.sealer});
}

void SnapshotRound::sealed(const std::string& node, const PiecesWritten& sealed) {
    if (!sealed.error.empty()) return fail(fmt::format("on {}, {}", node, sealed.error));
    context_.record(SnapshotWritten{job_, state_.mark, state_.plan.seal.folder});
    if (state_.plan.suspends) {
        context_.record(JobSuspended{job_, state_.plan.seal.folder, state_.plan.reason});
        context_.send(state_.nodes, EndSnapshot{job_, state_.mark.number, true});
    }
    enter(Step::over, {});
}

void SnapshotRound::fail(const std::string& cause) {
    if (state_.step >= Step::discard) return;
    state_.failure = cause;
    context_.record(SnapshotFailed{job_, state_.mark.number, cause});
    if (state_.step <= Step::save || state_.plan.suspends)
        context_.send(state_.nodes, EndSnapshot{job_, state_.mark.number});
    // Once a seal has been asked for, the files may be the folder's snapshot, and only a sweep can tell.
    if (state_.step != Step::write) return enter(Step::over, {});
    context_.send(state_.nodes, DiscardFiles{job_, state_.mark.number, state_.plan.seal.folder});
    enter(Step::discard, state_.nodes);
}

bool SnapshotRound::needs(const std::string& node) const {
    if (state_.step != Step::copy) return is_agreed() && state_.awaited.contains(node);
    return state_.nodes.contains(node) ||
           std::ranges::any_of(state_.targets, [&](const auto& copy) { return copy.second == node; });
}

void SnapshotRound::review(SnapshotCopies& copies) {
    const PoolState& pool = context_.pool();
    const auto is_lost = [&pool](const std::string& node) { return !pool.nodes.contains(node); };
    // To seal twice does no harm, and the folder is then swept.
    if (state_.step == Step::seal && is_lost(state_.plan.sealer) && !pool.nodes.empty()) {
        state_.plan.sealer = node_for_folder(pool, state_.nodes);
        context_.send(NodeNames{state_.plan.sealer}, state_.plan.seal);
        enter(Step::seal, {state_.plan.sealer});
    }
    NodeNames vital = state_.step <= Step::copy ? state_.nodes : state_.awaited;
    for (const auto& [index, target] : state_.targets) vital.insert(target);
    for (const Parcel& parcel : state_.parcels) {
        if (state_.step == Step::copy) vital.insert(parcel.holders.back());
    }
    if (state_.step < Step::discard) {
        if (const auto lost = std::ranges::find_if(vital, is_lost); lost != vital.end()) {
            fail(fmt::format("node {} was lost", *lost));
        } else if (state_.step == Step::prepare) {
            // The ranks can get their memory themselves.
            if (context_.due(state_.deadline)) hold();
        } else if ((!awaits_first_rank() || state_.plan.suspends) && context_.due(state_.deadline)) {
            for (const auto& [index, target] : state_.targets) copies.shun(target);
            state_.step == Step::copy ? copying_failed(describe_delay()) : fail(describe_delay());
        }
    }
    if (state_.step != Step::discard) return;
    if (std::erase_if(state_.awaited, is_lost) > 0 && std::ranges::all_of(state_.nodes, is_lost) &&
        !pool.nodes.empty()) {
        const NodeNames sweeper{node_for_folder(pool, state_.nodes)};
        context_.send(sweeper, DiscardFiles{job_, state_.mark.number, state_.plan.seal.folder});
        enter(Step::discard, sweeper);
    }
    if (state_.awaited.empty() || context_.due(state_.deadline)) enter(Step::over, {});
}

std::string SnapshotRound::describe_delay() const {
    const std::string time = format_duration(state_.deadline - state_.step_began) + " (--resize-timeout)";
    const std::string late = name_some({state_.awaited.begin(), state_.awaited.end()});
    if (state_.step == Step::agree) return state_.agreement.describe_delay(context_, time);
    if (state_.step == Step::save)
        return fmt::format("a rank on {} made no progress in saving its data for {}", late, time);
    if (state_.step == Step::copy)
        return fmt::format("the copy to {} did not end within {}", state_.targets.begin()->second, time);
    return fmt::format("{} did not finish writing to {} within {}", late, state_.plan.seal.folder, time);
}

}  // namespace ductile::core
