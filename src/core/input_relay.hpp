#pragma once

#include <optional>

#include "core/context.hpp"
#include "model/stream_messages.hpp"

namespace ductile::core {

/// Tells each new rank 0 where the job stands in its standard input, and `ductile run` what it need not keep.
/// model/stream_messages.hpp has the protocol.
class InputRelay {
public:
    InputRelay(Context& context, JobId job, LinkId client) : context_(context), job_(job), client_(client) {}

    uint64_t prologue() const { return prologue_.value_or(0); }
    /// For founders that start from a snapshot. Their rank 0 is on that node.
    void rewind(const SnapshotMark& mark, const std::string& node);

    /// What the job may have to read again.
    enum class Rereads { nothing, prologue, since_snapshot, everything };
    void receive(InputWanted wanted, Rereads rereads);
    void receive(const InputRead& read);

private:
    Context& context_;
    JobId job_;
    LinkId client_;
    std::optional<uint64_t> prologue_;

    DUCTILE_KEEPS(job_, client_, prologue_)
};

}  // namespace ductile::core
