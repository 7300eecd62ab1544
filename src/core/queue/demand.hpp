#pragma once

#include "core/queue/helpers.hpp"
#include "core/queue/offers.hpp"
#include "core/queue/survey.hpp"

namespace ductile::core {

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

/// Compares what a pool's jobs lack with what is free or on its way.
class Demand {
public:
    struct State {
        std::set<JobId> elastic;  ///< Those that have shown that they can be resized.
        NodeNames expiring;
    };

    Demand(Context& context, const Jobs& jobs, const Helpers& helpers, const Survey& survey, const QueueOffers& offers,
           const State& state)
        : context_(context), jobs_(jobs), helpers_(helpers), survey_(survey), offers_(offers), state_(state) {}

    Balance take() const;
    void add_demand(const Job& job, Balance& balance) const;
    std::optional<HelperOrder> order_for(const Balance& balance) const;
    bool stays(const std::string& node) const { return context_.pool().stays(node) && !state_.expiring.contains(node); }
    /// Until the last job's wall time is over; nothing if some job has none.
    std::optional<Duration> time_needed() const;

private:
    const QueueSettings& settings() const { return context_.settings().queue; }
    int usual_slots() const { return settings().helper_slots > 0 ? settings().helper_slots : settings().usual_slots; }
    int ambition_of(const Job& job, int group) const;
    void add_claim(const Job& job, Balance& balance) const;

    Context& context_;
    const Jobs& jobs_;
    const Helpers& helpers_;
    const Survey& survey_;
    const QueueOffers& offers_;
    const State& state_;
};

}  // namespace ductile::core
