#include "daemon/refusal_limit.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace ductile::daemon {

std::optional<ConnectionRefused> RefusalLimit::admit(ConnectionRefused refusal, Time now) {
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

}  // namespace ductile::daemon
