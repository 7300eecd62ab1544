#include "core/input_relay.hpp"

#include <algorithm>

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

}  // namespace

void InputRelay::rewind(const SnapshotMark& mark, const std::string& node) {
    prologue_ = mark.input_prologue;
    context_.send(NodeNames{node}, InputRead{job_, mark.input_position});
}

void InputRelay::receive(InputWanted wanted, Rereads rereads) {
    if (rereads != Rereads::nothing) wanted.spare_from = prologue_.value_or(longest_prologue);
    if (rereads != Rereads::everything)
        wanted.spare_to = wanted.position - std::min(wanted.position, longest_read_ahead);
    if (rereads == Rereads::since_snapshot) {
        wanted.spare_to = std::min(wanted.spare_to, position_of_oldest(context_.state().jobs.at(job_).snapshots));
    }
    context_.send(client_, wanted);
}

void InputRelay::receive(const InputRead& read) {
    if (read.ends_prologue) {
        prologue_ = read.position;
    } else if (const auto& resize = context_.state().jobs.at(job_).resize) {
        context_.send(NodeNames{resize->after.front().node}, read);
    }
}

}  // namespace ductile::core
