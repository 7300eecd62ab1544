#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "core/job.hpp"
#include "core/queue_survey.hpp"

namespace ductile::core {

/// Offers the scheduler's idle slots to listening groups. A bid becomes a goal for the group's size, which the queue
/// submits helper jobs for, and the group is granted their slots as they come.
class QueueOffers {
public:
    QueueOffers(Context& context, Jobs& jobs, const Survey& survey) : context_(context), jobs_(jobs), survey_(survey) {}

    /// These offers are numbered apart from those of the pool's own slots.
    static bool is_ours(OfferId id) { return id >= first_id; }
    void receive(Job& job, const GroupBids& bid);

    /// The size that a listening group is to grow to; 0 if there is none.
    int goal_of(const Job& job, int group) const;
    /// Has the job's listening groups grow back to their present sizes, after they leave a node that is replaced.
    void keep_sizes(const Job& job);
    /// Refuses all bids.
    void refuse_all(const std::string& cause);
    void review();

private:
    static constexpr OfferId first_id = 1'000'000'001;
    using GroupKey = std::pair<JobId, int>;
    struct Offer {
        OfferId id = 0;  ///< 0 for a goal that no bid has set.
        int slots = 0;
        Time deadline{};
        SizeSet wanted;  ///< As it was then.
        int goal = 0;
        int granted = 0;
    };

    void open(Job& job, int group);
    void grow(Job& job, int group, Offer& offer);
    std::optional<std::string> end_of(const GroupKey& key, const Offer& offer) const;
    void close(GroupKey key, const std::string& cause);

    Context& context_;
    Jobs& jobs_;
    const Survey& survey_;
    OfferId next_id_ = first_id;
    std::map<GroupKey, Offer> offers_;
    std::map<GroupKey, int> last_survey_;  ///< A group hears of each at most once.

    DUCTILE_KEEPS(next_id_, offers_, last_survey_)
};

}  // namespace ductile::core
