#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/context.hpp"
#include "model/resize_messages.hpp"

namespace ductile::core {

/// A deadline for members of a job that counts only time in which none of them makes progress. It asks their agents
/// now and then. When all are stuck, the ones to name are those that have come least far.
class Watchdog {
public:
    Watchdog() = default;
    Watchdog(Context& context, JobId job, Duration timeout);

    void receive(Context& context, const std::string& node, Inspection inspection,
                 const std::function<bool(MemberId)>& is_watched);
    /// For every review. True once nothing has advanced for the timeout.
    bool has_expired(Context& context);
    /// True once, when the timeout has passed since the start and the members still advance.
    bool is_newly_slow();
    /// "rank 1 on a is in MPI_Finalize", or "no answer from b".
    std::string describe_hindmost(const JobState& job) const;

private:
    JobId job_ = 0;
    Duration timeout_{};
    Time started_{};
    Time advanced_{};
    Time asked_{};
    Time next_question_{};
    bool is_slow_ = false;
    NodeNames silent_;
    std::map<std::string, std::vector<Whereabouts>> seen_;  ///< By node.

    DUCTILE_KEEPS(job_, timeout_, started_, advanced_, asked_, next_question_, is_slow_, silent_, seen_)
};

}  // namespace ductile::core
