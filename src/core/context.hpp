#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "core/coordinator.hpp"
#include "core/kept.hpp"
#include "model/pool_state.hpp"

namespace ductile::core {

using NodeNames = std::set<std::string>;

NodeNames nodes_of(const Seats& seats);

/// What all parts of the coordinator share: the pool's state, the time, and the way out.
///
/// There are no timers. Parts keep their deadlines as values and ask `due` in every review, and a review runs whenever
/// something has changed or the earliest of those deadlines has come.
class Context {
public:
    explicit Context(PoolSettings settings) : settings_(std::move(settings)) {}

    const PoolSettings& settings() const { return settings_; }
    const PoolState& state() const { return state_; }
    Time now() const { return now_; }

    /// The only way to change the state, which therefore is the fold of the log.
    void record(const Packet& event);
    void send(LinkId link, Packet packet);
    /// Nodes that have left are passed over.
    void send(const NodeNames& nodes, Packet packet);
    /// Ends a command's request, and its connection.
    void finish(LinkId link, int status, std::string message = "");

    void connect(const std::string& node, LinkId link) { agents_[node] = link; }
    void disconnect(const std::string& node) { agents_.erase(node); }

    /// A deadline that far from now.
    Time after(Duration duration);
    /// Whether the deadline has come. If not, there will be a review when it does.
    bool due(Time deadline);
    /// Asks for a review, after a change that is not in the log.
    void touch() { changed_ = true; }

    void set_time(Time now) { now_ = now; }
    /// True when a review has to run, which the caller then does.
    bool begin_review();
    std::optional<Time> next_deadline() const { return next_deadline_; }
    Actions take_actions();

private:
    PoolSettings settings_;
    PoolState state_;
    std::map<std::string, LinkId> agents_;
    Actions actions_;
    Time now_{};
    std::optional<Time> next_deadline_;
    bool changed_ = false;

    DUCTILE_KEEPS(state_, agents_, now_, next_deadline_, changed_)
};

}  // namespace ductile::core
