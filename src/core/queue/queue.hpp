#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "core/queue/helpers.hpp"
#include "core/queue/offers.hpp"
#include "core/queue/own_allocation.hpp"
#include "core/queue/survey.hpp"
#include "core/scheduling/drains.hpp"

namespace ductile::core {

/// Keeps the pool as large as its jobs want, with helper jobs in a batch queue. Like the planner it keeps no plan: each
/// review compares what the jobs lack with what is free or on its way, and submits or gives back the difference.
/// It only brings and takes nodes; the planner moves the ranks.
class Queue {
public:
    enum class Parent { unknown, asked, known };
    struct State {
        Helpers::State helpers;
        Survey::State survey;
        QueueOffers::State offers;
        OwnAllocation::State allocation;
        std::set<JobId> elastic;  ///< Those that have shown that they can be resized.
        NodeNames expiring;
        Parent parent = Parent::unknown;
        std::optional<Time> parent_ends;
        bool has_asked_for_the_end = false;
        std::optional<Time> gave_up;
        std::string last_excuse;
    };

    Queue(Context& context, Jobs& jobs, Nodes& nodes, Drains& drains, State& state)
        : context_(context), jobs_(jobs), nodes_(nodes), drains_(drains), state_(state) {}

    /// Takes an answer of the shell's. False for other messages.
    bool receive(const Packet& packet);
    bool has_offer(const GroupBids& bid) const { return offers_.has_offer(bid); }
    void receive(Job& job, const GroupBids& bid) { offers_.receive(job, bid); }
    std::optional<std::string> screen(const AgentHello& hello) { return helpers_.screen(hello); }

    /// The coordinator has not run for that long; see the function of this name for a job.
    void make_up_for(Duration absence, bool was_dead);
    /// Comes before the planner's, which would otherwise share out slots that were obtained for someone.
    void review();
    /// For a pool that stops and has no nodes left: nothing until the scheduler holds no helper job, or cannot be told.
    /// Then what it may still hold, as a message that is empty when all is well.
    std::optional<std::string> wind_up();

private:
    /// Of a job with a shape that not any slots will do for.
    struct Claim {
        bool is_short = false;  ///< What it has, and what is on its way, does not hold its minimum.
        std::optional<HelperOrder> next;
    };
    /// In slots. What is claimed is neither free nor coming, and a job with a claim adds no demand. Ranks on a node
    /// that is leaving or due to be replaced count as having none.
    struct Balance {
        int tile = 1;
        int needed = 0;  ///< What the jobs lack for their minimum.
        int wanted = 0;  ///< That, and what they would take beyond it.
        int free = 0;
        int coming = 0;  ///< Of helper jobs that have not joined.
        int requests = 0;
        int displaced = 0;  ///< Ranks on nodes that are draining.
        std::map<JobId, Claim> claims;
        NodeNames claimed;  ///< Nodes, and pending helper jobs by their `pending_name`.
        int claimed_free = 0;
    };

    const QueueSettings& settings() const { return context_.settings().queue; }
    Balance take_stock() const;
    void add_demand(const Job& job, Balance& balance) const;
    int ambition_of(const Job& job, int group) const;
    bool stays(const std::string& node) const;
    bool needs_survey() const;

    int usual_slots() const { return settings().helper_slots > 0 ? settings().helper_slots : settings().usual_slots; }
    std::optional<HelperOrder> order_for(const Balance& balance) const;
    void submit(const Balance& balance);
    bool is_paused() const;
    void give_up(const std::string& cause);
    /// Gives the surplus that is left.
    int give_back(const Balance& balance);

    // queue_claims.cpp
    void add_claim(const Job& job, Balance& balance) const;
    void refuse_unobtainable(const Balance& balance);
    /// Until the last job's wall time is over; nothing if some job has none.
    std::optional<Duration> time_needed() const;

    // queue_leaving.cpp
    void replace_expiring();
    void suspend_before_the_end();
    void yield_to_others();

    Context& context_;
    Jobs& jobs_;
    Nodes& nodes_;
    Drains& drains_;
    State& state_;
    Helpers helpers_{context_, state_.helpers};
    Survey survey_{context_, helpers_, state_.survey};
    QueueOffers offers_{context_, jobs_, survey_, state_.offers};
    OwnAllocation allocation_{context_, jobs_, nodes_, state_.allocation};
};

}  // namespace ductile::core
