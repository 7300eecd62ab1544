#pragma once

#include <map>
#include <optional>
#include <set>

#include "io/event_loop.hpp"
#include "protocol/resize_messages.hpp"

namespace ductile::agent {

/// What an agent keeps of a job whose activation is not `mpi`, beside its processes.
struct PlainPart {
    /// Members without a process: newcomers until the commit, and those that only hold slots for another's process.
    std::set<MemberId> idle;
    std::optional<Hold> hold;
    int count = 0;       ///< The processes of the whole job.
    int slots_each = 0;  ///< Of a process on this node.
    std::map<MemberId, io::Watch> warned;
};

}  // namespace ductile::agent
