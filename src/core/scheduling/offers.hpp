#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "core/job/job.hpp"
#include "core/scheduling/policy.hpp"

namespace ductile::core {

/// What is wrong with a first bid on an offer of so many slots.
std::optional<std::string> objection_to_terms(const JobState& job, const GroupBids& bid, int offered);
/// `source` names the scheduler whose slots they are, if any.
OfferId make_offer(Context& context, const Job& job, int group, int slots, const std::string& source = "");
void refuse_bid(Context& context, const Job& job, const GroupBids& bid, const std::string& cause);

/// Shares out spare slots in rounds. A round offers the same slots to every listening group that could use them, and
/// ends when all have answered or its time is up. Groups that do not listen bid at that moment, for all they may have.
/// An offer reserves nothing: slots change hands only when a round is settled, against what is spare then.
class Offers {
public:
    using GroupKey = std::pair<JobId, int>;
    struct Offer {
        GroupKey group;
        int slots = 0;
        std::optional<GroupBids> bid;
    };
    /// Slots that a group has let pass. It hears of them again when there are more, or after a while.
    struct Passed {
        int slots = 0;
        Time until{};
    };
    struct State {
        int last_spare = 0;
        std::optional<Time> gathered_at;  ///< No round opens before.
        Time opened{};
        std::map<OfferId, Offer> open;
        std::map<OfferId, std::string> closed;  ///< Why the latest ones cannot be bid on.
        std::map<GroupKey, Passed> passed;
    };

    Offers(Context& context, Jobs& jobs, State& state) : context_(context), jobs_(jobs), state_(state) {}

    void receive(Job& job, const GroupBids& bid);
    void review(int spare);

private:
    /// For each group, what it could take if no other took any.
    std::vector<int> growths_of(const Job& job, int spare) const;
    std::optional<std::string> objection_to(const Job& job, const GroupBids& bid) const;
    void open_round(int spare);
    void withdraw_stale(int spare);
    void settle_round(int spare);
    std::map<GroupKey, int> grant(const std::vector<GroupKey>& bidders, const std::vector<int>& won);
    void close(OfferId id, int granted, const std::string& cause);

    Context& context_;
    Jobs& jobs_;
    State& state_;
};

}  // namespace ductile::core
