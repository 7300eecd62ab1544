#pragma once

#include <algorithm>

#include "base/duration.hpp"

namespace ductile::io {

/// How soon the kernel gives up the connection for an agent's heartbeats, at either end. See agent/lease.hpp.
struct HeartbeatTiming {
    explicit HeartbeatTiming(Duration silence_timeout)
        : probe(std::max(std::chrono::floor<std::chrono::seconds>(silence_timeout / 10), std::chrono::seconds(1))),
          patience(std::max<Duration>(silence_timeout / 4, std::chrono::milliseconds(500))) {}

    /// After the other side's host was last heard. TCP takes one probe to ask, and gives up at a later one.
    Duration soonest_break() const { return std::max<Duration>(patience, 2 * probe); }
    /// After the other side has closed it, even if nothing gets through. A last beat can start the patience anew.
    Duration latest_break() const { return 2 * probe + 2 * patience; }

    std::chrono::seconds probe;  ///< Between keep-alive probes, while nothing is sent.
    Duration patience;           ///< For an acknowledgement.
};

}  // namespace ductile::io
