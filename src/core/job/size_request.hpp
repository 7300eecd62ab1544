#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/state/context.hpp"
#include "model/job_spec.hpp"

namespace ductile::core {

/// The wanted sizes of each group after a request such as `8`, `+2` or `ocean=6 air=2..4`. `group` is the one meant
/// where the text names none. Throws InputError.
std::vector<SizeSet> resolve_request(const JobState& job, const std::string& group, const std::string& text);

/// The members that are to leave after a request that adds `leavers`. Throws InputError.
std::vector<MemberId> resolve_leavers(const JobState& job, const std::vector<MemberId>& leavers, int tile);
/// The request that shrinks each group by those of `dismissed` that are not on their way out yet; empty for none.
std::string shrink_request(const JobState& job, const std::vector<MemberId>& dismissed);

/// These two refuse sizes that a job's shape rules out, whatever the pool has. They throw InputError, with the numbers.
std::vector<GroupSummary> summarise_groups(const JobSpec& spec, const Geometry& geometry);
void check_request(const JobState& job, const Geometry& geometry, const std::vector<SizeSet>& wanted,
                   const std::vector<MemberId>& leavers);

/// Whether that world has the job's wanted sizes, and none of the members that are to leave.
bool is_as_wanted(const JobState& job, const Seats& seats);
/// Whether each group of that world has one of its sizes.
bool satisfies(const Seats& seats, const std::vector<SizeSet>& sizes);

std::vector<SizeSet> wanted_sizes(const JobState& job);

/// A request for other sizes that has not been met yet, and the commands that wait for it. A later request takes the
/// place of an earlier one, whose commands wait on: the job may yet pass through their sizes.
struct SizeRequest {
    struct Waiter {
        LinkId link = 0;
        std::vector<SizeSet> sizes;
        std::vector<MemberId> leavers;
    };
    JobId job = 0;
    std::vector<SizeSet> before;
    Time since{};
    std::optional<Time> deadline;  ///< Set where the request came with a timeout.
    std::vector<Waiter> waiters;

    void announce(Context& context, const Packet& news) const;
    /// The job runs at its present size: answers the commands that asked for that.
    void answer_satisfied(Context& context);
    /// Answers all commands with a failure. The request itself stands.
    void dismiss_waiters(Context& context, const std::string& message);
    /// Answers all commands. The job has what was last asked for.
    void fulfil(Context& context);
    /// Answers all commands, and puts back the sizes that were wanted before. Gives the message.
    std::string fail(Context& context, const std::string& cause);
};

}  // namespace ductile::core
