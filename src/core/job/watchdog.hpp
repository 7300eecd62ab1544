#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/state/context.hpp"
#include "protocol/resize_messages.hpp"

namespace ductile::core {

/// A deadline for members of a job that counts only time in which none of them makes progress. It asks their agents
/// now and then. When all are stuck, the ones to name are those that have come least far.
struct Watchdog {
    JobId job = 0;
    Duration timeout{};
    Time started{};
    Time advanced{};
    Time next_question{};
    Time asked{};
    bool is_slow = false;
    NodeNames silent;
    std::map<std::string, std::vector<Whereabouts>> seen;  ///< By node.

    static Watchdog begin(Context& context, JobId job, Duration timeout);
    void receive(Context& context, const std::string& node, Inspection inspection,
                 const std::function<bool(MemberId)>& is_watched);
    /// For every review. True once nothing has advanced for the timeout.
    bool has_expired(Context& context);
    /// True once, when the timeout has passed since the start and the members still advance.
    bool is_newly_slow();
    /// "rank 1 on a is in MPI_Finalize", or "no answer from b".
    std::string describe_hindmost(const Context& context) const;
};

}  // namespace ductile::core
