#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/context.hpp"

namespace ductile::core {

/// The wanted sizes of each group after a request such as `8`, `+2` or `ocean=6 air=2..4`. `group` is the one meant
/// where the text names none. Throws InputError.
std::vector<SizeSet> resolve_request(const JobState& job, const std::string& group, const std::string& text);

/// The members that are to leave after a request that adds `leavers`. Throws InputError.
std::vector<MemberId> resolve_leavers(const JobState& job, const std::vector<MemberId>& leavers, int tile);
/// The request that shrinks each group by those of `dismissed` that are not on their way out yet; empty for none.
std::string shrink_request(const JobState& job, const std::vector<MemberId>& dismissed);

/// Whether that world has the job's wanted sizes, and none of the members that are to leave.
bool is_as_wanted(const JobState& job, const Seats& seats);
/// Whether each group of that world has one of its sizes.
bool satisfies(const Seats& seats, const std::vector<SizeSet>& sizes);

std::vector<SizeSet> wanted_sizes(const JobState& job);

/// A request for other sizes that has not been met yet, and the commands that wait for it. A later request takes the
/// place of an earlier one, whose commands wait on: the job may yet pass through their sizes.
class Wish {
public:
    Wish(Context& context, JobId job);

    void renew(std::vector<SizeSet> sizes, std::vector<MemberId> leavers, const std::string& by,
               std::optional<Duration> timeout);
    void add_waiter(LinkId link);

    Time since() const { return since_; }
    /// Set where the request came with a timeout.
    std::optional<Time> deadline() const { return deadline_; }
    bool has_waiters() const { return !waiters_.empty(); }

    void announce(const Packet& news);
    /// The job runs at its present size: answers the commands that asked for that.
    void answer_satisfied();
    /// Answers all commands with a failure. The wish itself stands.
    void dismiss_waiters(const std::string& message);
    /// Answers all commands. The job has what was last asked for.
    void fulfil();
    /// Answers all commands, and puts back the sizes that were wanted before. Gives the message.
    std::string fail(const std::string& cause);

private:
    struct Waiter {
        LinkId link;
        std::vector<SizeSet> sizes;
        std::vector<MemberId> leavers;
    };

    const JobState& job() const { return context_.state().jobs.at(job_); }

    Context& context_;
    JobId job_;
    std::vector<SizeSet> before_;
    Time since_{};
    std::optional<Time> deadline_;
    std::vector<Waiter> waiters_;

    DUCTILE_KEEPS(job_, before_, since_, deadline_, waiters_)
};

}  // namespace ductile::core
