#pragma once

#include <optional>

#include "base/duration.hpp"
#include "protocol/shell_messages.hpp"

namespace ductile::daemon {

/// Anybody who reaches the port can cause refusals, so only some are logged: a burst, and then one an interval.
class RefusalLimit {
public:
    static constexpr int burst = 20;
    static constexpr Duration interval = std::chrono::minutes(1);

    /// What to log, if anything. Its cause then also counts the refusals that were left out before it.
    std::optional<ConnectionRefused> admit(ConnectionRefused refusal, Time now);

private:
    std::optional<Time> paid_until_;  ///< Each logged refusal moves this on by one interval.
    long long left_out_ = 0;
};

}  // namespace ductile::daemon
