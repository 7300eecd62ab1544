#pragma once

// Standard input and output on their way between `ductile run`, the coordinator and the agents.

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
    DUCTILE_RECORD("output", job, node, rank, is_error, text)
};

/// `ductile run` has written that many bytes of a node's output. An agent stops reading while too much is unconfirmed,
/// so a slow reader slows the ranks and fills nobody's memory.
struct OutputWritten {
    JobId job = 0;
    std::string node;
    uint64_t bytes = 0;
    DUCTILE_RECORD("output_written", job, node, bytes)
};

/// For rank 0. `ductile run` sends the next piece after InputTaken.
struct Input {
    JobId job = 0;
    std::string data;
    bool ends = false;
    DUCTILE_RECORD("input", job, data, ends)
};

struct InputTaken {
    JobId job = 0;
    DUCTILE_RECORD("input_taken", job)
};

/// Where a crossing gives rank 0 to another member, the old one's agent sends what it left unread, once, when that
/// member next joins a world or leaves. This also stands for any InputTaken that is owed.
struct InputReturned {
    JobId job = 0;
    std::string data;
    DUCTILE_RECORD("input_returned", job, data)
};

}  // namespace ductile
