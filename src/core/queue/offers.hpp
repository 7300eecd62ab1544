#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "core/job/job.hpp"
#include "core/queue/survey.hpp"

namespace ductile::core {

/// Offers the scheduler's idle slots to listening groups. A bid becomes a goal for the group's size, which the queue
/// submits helper jobs for, and the group is granted their slots as they come.
class QueueOffers {
public:
    using GroupKey = std::pair<JobId, int>;
    struct Offer {
        std::optional<OfferId> id;  ///< None for a goal that no bid has set.
        int slots = 0;
        Time deadline{};
        SizeSet wanted;  ///< As it was then.
        int goal = 0;
        int granted = 0;
    };
    struct State {
        std::map<GroupKey, Offer> offers;
        std::map<GroupKey, int> last_survey;  ///< A group hears of each at most once.
    };

    QueueOffers(Context& context, Jobs& jobs, const Survey& survey, State& state)
        : context_(context), jobs_(jobs), survey_(survey), state_(state) {}

    /// False for a bid on an offer that is not one of these.
    bool receive(Job& job, const GroupBids& bid);

    /// The size that a listening group is to grow to; 0 if there is none.
    int goal_of(const Job& job, int group) const;
    /// Has the job's listening groups grow back to their present sizes, after they leave a node that is replaced.
    void keep_sizes(const Job& job);
    /// Refuses all bids.
    void refuse_all(const std::string& cause);
    void review();

private:
    void open(Job& job, int group);
    void grow(Job& job, int group, Offer& offer);
    std::optional<std::string> end_of(const GroupKey& key, const Offer& offer) const;
    void close(GroupKey key, const std::string& cause);

    Context& context_;
    Jobs& jobs_;
    const Survey& survey_;
    State& state_;
};

}  // namespace ductile::core
