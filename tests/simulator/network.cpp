#include "network.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "protocol/shell_messages.hpp"

namespace ductile::sim {

void require(bool holds, const std::string& violation) {
    if (!holds) throw Error(violation);
}

Network::Network(core::PoolSettings settings, std::function<Duration()> delay, Peer shell, Peer log, Observer observer)
    : settings_(std::move(settings)), delay_(std::move(delay)), observer_(std::move(observer)) {
    links_[shell_link].peer = std::move(shell);
    links_[log_link].peer = std::move(log);
}

void Network::start() { carry_out(coordinator_->start(now_)); }

LinkId Network::connect(Peer peer) {
    const LinkId id = links_.size();
    links_[id].peer = std::move(peer);
    return id;
}

void Network::send(LinkId link, const Packet& packet) {
    Link& state = links_.at(link);
    if (!state.peer_is_open) return;
    queue(state.last_in, [this, &state, link, packet] {
        if (state.is_severed || !state.is_open) return;
        state.has_spoken = true;
        observer_(state.peer.name, false, packet);
        step([&](core::Coordinator& logic) { return logic.receive(link, packet, now_); });
    });
}

void Network::close(LinkId link) {
    links_.at(link).peer_is_open = false;
    queue(links_.at(link).last_in, [this, link] { close_here(link); });
}

void Network::sever(LinkId link, Duration silence) {
    links_.at(link).is_severed = true;
    after(silence, [this, link] { close_there(links_.at(link)); });
    after(silence + delay(), [this, link] { close_here(link); });
}

void Network::run_for(Duration span) {
    const Time end = now_ + span;
    for (int at_this_moment = 0;; ++at_this_moment) {
        require(at_this_moment < 100'000, "the coordinator spins without time passing");
        if (const auto wanted = coordinator_->next_deadline(); wanted && *wanted < wanted_tick_) {
            wanted_tick_ = *wanted;
            next_tick_ = std::min(next_tick_, *wanted + delay());
        }
        const Time deadline = next_tick_;
        const Time next = std::min(deadline, events_.empty() ? Time::max() : events_.begin()->first);
        if (next > end) break;
        if (next > now_) at_this_moment = 0;
        now_ = std::max(now_, next);
        if (next == deadline) {
            wanted_tick_ = next_tick_ = Time::max();
            step([this](core::Coordinator& logic) { return logic.tick(now_); });
        } else {
            events_.extract(events_.begin()).mapped()();
        }
    }
    now_ = end;
}

void Network::replace_coordinator() {
    const std::string checkpoint = coordinator_->checkpoint();
    coordinator_ = std::make_unique<core::Coordinator>(settings_);
    coordinator_->restore(checkpoint);
}

void Network::queue(Time& last, std::function<void()> action) {
    last = std::max(last, now_ + delay());
    events_.emplace(last, std::move(action));
}

void Network::step(const std::function<core::Actions(core::Coordinator&)>& take) {
    constexpr int steps_per_checkpoint = 23;
    const core::Actions actions = take(*coordinator_);
    if (understudy_) {
        const auto are_same = [](const core::Action& one, const core::Action& other) {
            return one.to == other.to && one.packet.kind() == other.packet.kind() &&
                   one.packet.body() == other.packet.body();
        };
        require(std::ranges::equal(actions, take(*understudy_), are_same) &&
                    understudy_->next_deadline() == coordinator_->next_deadline(),
                "a coordinator acts otherwise after a checkpoint; does a part keep something outside its State?");
    }
    if (++steps_since_checkpoint_ >= steps_per_checkpoint) {
        understudy_ = std::make_unique<core::Coordinator>(settings_);
        understudy_->restore(coordinator_->checkpoint());
        steps_since_checkpoint_ = 0;
    }
    carry_out(actions);
}

void Network::carry_out(const core::Actions& actions) {
    for (const auto& [targets, packet] : actions) {
        if (const auto disconnect = packet.as<Disconnect>()) {
            Link& link = links_.at(disconnect->link);
            link.is_open = false;
            queue(link.last_out, [&link] { close_there(link); });
            continue;
        }
        for (const LinkId id : targets) {
            Link& link = links_.at(id);
            if (!link.is_open) continue;
            observer_(link.peer.name, true, packet);
            if (id == log_link) {
                link.peer.receive(packet);
                continue;
            }
            queue(link.last_out, [&link, sent = packet] {
                if (!link.is_severed && link.peer_is_open) link.peer.receive(sent);
            });
        }
    }
}

void Network::close_here(LinkId id) {
    Link& link = links_.at(id);
    if (std::exchange(link.is_open, false) && link.has_spoken) {
        step([&](core::Coordinator& logic) { return logic.link_closed(id, "the connection was closed", now_); });
    }
}

void Network::close_there(Link& link) {
    if (std::exchange(link.peer_is_open, false)) link.peer.closed();
}

}  // namespace ductile::sim
