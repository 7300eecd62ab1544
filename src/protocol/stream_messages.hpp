#pragma once

// Standard input, output and fences on their way between `ductile run`, the coordinator and the agents.
//
// The bytes of Output, Input and FenceData are a *payload*: the second field that they list. It goes neither to the
// coordinator's logic nor into its journal; see daemon/sessions.hpp.

#include <string>

#include "base/record.hpp"
#include "model/ids.hpp"

namespace ductile {

/// Whole lines, except for a process's last bytes, an overlong line, or a prompt that has waited for its end.
struct Output {
    JobId job = 0;
    std::string node;
    int rank = 0;  ///< The one that the process has, last had, or will have.
    bool is_error = false;
    std::string text;
    DUCTILE_RECORD("output", job, text, node, rank, is_error)
};

/// In place of a message whose payload only its sender and a coordinator had, when both have died.
struct PayloadLost {
    JobId job = 0;
    DUCTILE_RECORD("payload_lost", job)
};

/// `ductile run` has written that many bytes of a node's output. An agent stops reading while too much is unconfirmed,
/// so a slow reader slows the ranks and fills nobody's memory.
struct OutputWritten {
    JobId job = 0;
    std::string node;
    uint64_t bytes = 0;
    DUCTILE_RECORD("output_written", job, node, bytes)
};

// `ductile run` keeps the input that may be needed again, and agents ask for it by position. The *prologue* is what
// rank 0 read before the first epoch. Every process that starts later reads it again, and a new rank 0 then goes on
// where the old one, or the snapshot, stood.

/// From an agent, and on from the coordinator to `ductile run`. -> Input, once there is any.
struct InputWanted {
    JobId job = 0;
    std::string node;
    MemberId member = 0;
    uint64_t position = 0;
    /// The coordinator's: nobody will ask for the bytes between these two again.
    uint64_t spare_from = 0;
    uint64_t spare_to = 0;
    DUCTILE_RECORD("input_wanted", job, node, member, position, spare_from, spare_to)
};

struct Input {
    JobId job = 0;
    std::string node;
    MemberId member = 0;
    uint64_t position = 0;
    std::string data;   ///< Empty at the end.
    std::string error;  ///< Why it cannot be given again.
    DUCTILE_RECORD("input", job, data, node, member, position, error)
};

/// Where rank 0 stands at its first epoch, or when it gives up that rank. The coordinator passes the latter on to the
/// next rank 0's agent, and so it does with the position of a snapshot that is restored.
struct InputRead {
    JobId job = 0;
    uint64_t position = 0;
    bool ends_prologue = false;
    DUCTILE_RECORD("input_read", job, position, ends_prologue)
};

/// One node's part of a PMI barrier or PMIx fence that spans nodes. Once `parties` nodes have given that tag, it comes
/// back to each of them with all parts, end to end, in any order.
struct FenceData {
    JobId job = 0;
    std::string tag;
    int parties = 0;
    std::string data;
    DUCTILE_RECORD("fence_data", job, data, tag, parties)
};

}  // namespace ductile
