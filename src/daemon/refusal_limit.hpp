#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "base/duration.hpp"
#include "base/text.hpp"
#include "protocol/shell_messages.hpp"

namespace ductile::daemon {

/// Anybody who reaches the port can cause refusals, so only some are logged: a burst, and then one an interval.
class RefusalLimit {
public:
    static constexpr int burst = 20;
    static constexpr Duration interval = std::chrono::minutes(1);

    /// What to log, if anything. Its cause then also counts the refusals that were left out before it.
    std::optional<ConnectionRefused> admit(ConnectionRefused refusal, Time now) {
        const Time paid_until = std::max(paid_until_.value_or(now), now) + interval;
        if (paid_until > now + burst * interval) {
            ++left_out_;
            return std::nullopt;
        }
        paid_until_ = paid_until;

        // A cause may quote what the other side sent.
        constexpr size_t longest_cause = 300;
        if (refusal.cause.size() > longest_cause) refusal.cause.replace(longest_cause, std::string::npos, "...");
        if (left_out_ > 0)
            refusal.cause += " (and " + counted(std::exchange(left_out_, 0), "earlier refusal") + " not logged)";
        return refusal;
    }

private:
    std::optional<Time> paid_until_;  ///< Each logged refusal moves this on by one interval.
    long long left_out_ = 0;
};

}  // namespace ductile::daemon
