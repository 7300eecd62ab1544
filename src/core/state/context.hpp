#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/packet.hpp"
#include "core/state/action.hpp"
#include "core/state/settings.hpp"
#include "model/pool_state.hpp"

namespace ductile::core {

using NodeNames = std::set<std::string>;

NodeNames nodes_of(const Seats& seats);
/// Of a message or event that begins with a job's id. Throws Error.
JobId job_of(const Packet& packet);

/// What all parts of the coordinator share: the pool's state, the time, and the way out.
///
/// There are no timers. Parts keep their deadlines as values and ask `due` in every review, and a review runs whenever
/// something has changed or the earliest of those deadlines has come.
class Context {
public:
    struct State {
        PoolState pool;
        std::map<NodeId, std::string> names;
        /// By rising id, and side by side, as most messages go to many. A node that has been expelled has none.
        std::vector<std::pair<NodeId, LinkId>> links;
        std::set<JobId> started_jobs;
        std::set<JobId>
            demanding_jobs;  ///< Those of them that have their nodes to themselves, or have asked for memory.
        OfferId last_offer = 0;
        Time now{};
        std::optional<Time> next_deadline;
        bool has_changed = false;
    };

    Context(PoolSettings settings, State& state) : settings_(std::move(settings)), state_(state) {}

    const PoolSettings& settings() const { return settings_; }
    const PoolState& pool() const { return state_.pool; }
    const JobState& job(JobId id) const { return state_.pool.jobs.at(id); }
    const std::set<JobId>& started_jobs() const { return state_.started_jobs; }
    const std::set<JobId>& demanding_jobs() const { return state_.demanding_jobs; }
    Time now() const { return state_.now; }
    OfferId new_offer() { return ++state_.last_offer; }

    /// The only way to change the pool's state, which therefore is the fold of the log.
    void record(const Packet& event);
    void send(LinkId link, Packet packet);
    /// Nodes that have left are passed over.
    void send(const NodeSet& nodes, Packet packet);
    void send(const NodeNames& nodes, Packet packet) { send(ids_of(nodes), std::move(packet)); }
    /// Ends a command's request, and its connection.
    void finish(LinkId link, int status, std::string message = "");

    void connect(NodeId id, const std::string& node, LinkId link);
    /// Nothing more is sent to it.
    void mute(const std::string& node);
    void disconnect(const std::string& node);

    /// Of a node in the pool.
    NodeId id_of(const std::string& node) const { return state_.pool.nodes.at(node).order; }
    /// These pass over nodes that have left.
    NodeSet ids_of(const NodeNames& nodes) const;
    NodeNames names_of(const NodeSet& nodes) const;

    /// A deadline that far from now.
    Time after(Duration duration);
    /// Whether the deadline has come. If not, there will be a review when it does.
    bool due(Time deadline);
    /// Asks for a review, after a change that is not in the log.
    void touch() { state_.has_changed = true; }

    void set_time(Time now) { state_.now = now; }
    /// True when a review has to run, which the caller then does.
    bool begin_review();
    std::optional<Time> next_review() const { return state_.has_changed ? state_.now : state_.next_deadline; }
    Actions take_actions();

private:
    PoolSettings settings_;
    State& state_;
    Actions actions_;
};

}  // namespace ductile::core
