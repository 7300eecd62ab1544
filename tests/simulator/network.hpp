#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "core/coordinator.hpp"

namespace ductile::sim {

/// Throws Error, which fails the scenario or the seed.
void require(bool holds, const std::string& violation);

/// The real coordinator, a clock that jumps from event to event, and links. Each link keeps the order of its messages,
/// as TCP does; random delays reorder them across links.
/// An understudy, made from a checkpoint every few steps, takes the same steps and must do the same.
class Network {
public:
    struct Peer {
        std::string name;
        std::function<void(const Packet&)> receive;
        std::function<void()> closed = [] {};
    };
    /// Sees what the coordinator takes in and puts out, at the moment that it does.
    using Observer = std::function<void(const std::string& peer, bool is_outgoing, const Packet&)>;

    Network(core::PoolSettings settings, std::function<Duration()> delay, Peer shell, Peer log, Observer observer);

    void start();
    LinkId connect(Peer peer);
    void send(LinkId link, const Packet& packet);
    /// The peer hangs up; what it has sent still arrives.
    void close(LinkId link);
    /// Drops all that is and will be on the link. Both ends find out after `silence`.
    void sever(LinkId link, Duration silence);

    /// The coordinator dies, and a successor goes on from its checkpoint.
    void replace_coordinator();

    void after(Duration delay, std::function<void()> action) { events_.emplace(now_ + delay, std::move(action)); }
    void run_for(Duration span);

    Time now() const { return now_; }
    Duration delay() const { return delay_(); }
    const PoolState& state() const { return coordinator_->state(); }

private:
    struct Link {
        Peer peer;
        Time last_in{};
        Time last_out{};
        bool is_severed = false;
        bool has_spoken = false;
        bool is_open = true;  ///< At the coordinator's end.
        bool peer_is_open = true;
    };

    void queue(Time& last, std::function<void()> action);
    void step(const std::function<core::Actions(core::Coordinator&)>& take);
    void carry_out(const core::Actions& actions);
    void close_here(LinkId id);
    static void close_there(Link& link);

    core::PoolSettings settings_;
    std::unique_ptr<core::Coordinator> coordinator_ = std::make_unique<core::Coordinator>(settings_);
    std::unique_ptr<core::Coordinator> understudy_;
    int steps_since_checkpoint_ = 0;
    std::function<Duration()> delay_;
    Observer observer_;
    Time now_{};
    Time wanted_tick_ = Time::max();
    Time next_tick_ = Time::max();  ///< Late by a delay, as in a busy daemon.
    std::multimap<Time, std::function<void()>> events_;
    std::map<LinkId, Link> links_;
};

}  // namespace ductile::sim
