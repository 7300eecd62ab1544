#pragma once

// Events about the log and its writer. Like those of model/events.hpp, they are a stored format.

#include <cstdint>

#include "model/pool_state.hpp"

namespace ductile {

/// The coordinator is at work again.
struct PoolResumed {
    Duration absence{};
    bool restarted = false;  ///< It had died; else it was only held up.
    DUCTILE_RECORD("pool_resumed", absence, restarted)
};

/// The first line of a file that goes on from another. It stands for all that went before.
struct PoolContinued {
    int format = event_log_format;
    int64_t events = 0;  ///< How many those were.
    PoolState state;
    DUCTILE_RECORD("pool_continued", format, events, state)
};

}  // namespace ductile
