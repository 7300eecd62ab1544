#include "core/job/streams.hpp"

#include <algorithm>

#include "core/job/recovery.hpp"
#include "protocol/stream_messages.hpp"

namespace ductile::core {
namespace {

/// Also what is kept for a program that never gets to an epoch, as one without MPI.
constexpr uint64_t longest_prologue = uint64_t{1} << 30;
/// More than a pipe and a runtime's buffer hold together.
constexpr uint64_t longest_read_ahead = uint64_t{64} << 20;

uint64_t position_of_oldest(const SnapshotsState& snapshots) {
    if (snapshots.on_disk) return snapshots.on_disk->mark.input_position;
    return snapshots.in_memory ? snapshots.in_memory->mark.input_position : 0;
}

/// Adds what `ductile run` need not keep, since no process of the job will read it again.
InputWanted with_spare_bytes(const Context& context, const Job& job, InputWanted wanted) {
    if (job.spec.mode == Mode::restart) return wanted;
    const bool has_epochs = !job.is_plain_program && job.spec.activation == Activation::mpi;
    wanted.spare_from = has_epochs ? job.input_prologue.value_or(longest_prologue) : 0;
    wanted.spare_to = wanted.position - std::min(wanted.position, longest_read_ahead);
    if (takes_snapshots(context, job))
        wanted.spare_to = std::min(wanted.spare_to, position_of_oldest(context.job(job.id).snapshots));
    return wanted;
}

}  // namespace

bool relay_from_agent(Context& context, Job& job, const std::string& node, const Packet& packet) {
    if (packet.as<Output>()) {
        context.send(job.client, packet);
        if (job.must_end || job.farewell) release_output(context, job, {node});
    } else if (const auto wanted = packet.as<InputWanted>()) {
        if (!is_dying(job)) context.send(job.client, with_spare_bytes(context, job, *wanted));
    } else if (const auto read = packet.as<InputRead>()) {
        const auto& resize = context.job(job.id).resize;
        if (read->ends_prologue) job.input_prologue = read->position;
        if (!read->ends_prologue && resize) context.send(NodeNames{resize->after.front().node}, packet);
    } else {
        return false;
    }
    return true;
}

void join_fence(Context& context, Job& job, const NodeSet& from, const FenceData& part) {
    const NodeSet& nodes = job.launch.fences[part.tag] |= from;
    if (std::ssize(nodes) >= part.parties) context.send(job.launch.fences.extract(part.tag).mapped(), part);
}

bool relay_from_client(Context& context, const Packet& packet) {
    return packet.dispatch<Input, OutputWritten>(
        [&](const auto& message) { context.send(NodeNames{message.node}, packet); });
}

void rewind_input(Context& context, Job& job, const SnapshotMark& mark) {
    job.input_prologue = mark.input_prologue;
    context.send(NodeNames{context.job(job.id).seats.front().node}, InputRead{job.id, mark.input_position});
}

void release_output(Context& context, const Job& job, const NodeNames& nodes) {
    context.send(nodes, OutputWritten{.job = job.id, .bytes = UINT64_MAX});
}

}  // namespace ductile::core
