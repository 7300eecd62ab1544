#pragma once

// A job's standard streams and fences, between its agents and `ductile run`; protocol/stream_messages.hpp has the
// protocol.

#include <string>

#include "core/job/job.hpp"
#include "protocol/stream_messages.hpp"

namespace ductile::core {

/// These give false for a message that is about something else.
bool relay_from_agent(Context& context, Job& job, const std::string& node, const Packet& packet);
bool relay_from_client(Context& context, const Packet& packet);
void join_fence(Context& context, Job& job, const NodeSet& from, const FenceData& part);

/// For founders that start from a snapshot: tells their rank 0 where it stood in standard input.
void rewind_input(Context& context, Job& job, const SnapshotMark& mark);
/// A reader that is gone or stuck must not keep the ranks from their last snapshot.
void release_output(Context& context, const Job& job, const NodeNames& nodes);

}  // namespace ductile::core
