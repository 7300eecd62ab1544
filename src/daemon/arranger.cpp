#include "daemon/arranger.hpp"

namespace ductile::daemon {
namespace {

/// For the others that lost the same parent, or joined with the same helper job.
constexpr Duration quiet_time = std::chrono::milliseconds(50);
/// Longer than an agent tries to reach a parent.
constexpr Duration answer_time = std::chrono::seconds(15);
constexpr Duration between_tries = std::chrono::hours(1);

}  // namespace

void Arranger::review() {
    if (!tree_.is_waiting() && !tree_.is_overloaded()) return timer_.cancel();
    timer_ = loop_.after(tree_.is_waiting() ? answer_time : quiet_time, [this] {
        tree_.give_up_waiting();
        if (being_started_()) return review();
        for (const auto& [node, order] : tree_.next_orders()) switchboard_.pass_sideways({node, order});
        if (tree_.is_waiting()) return review();
        timer_ = loop_.after(between_tries, [this] {
            tree_.forget_failures();
            review();
        });
    });
}

}  // namespace ductile::daemon
