#include "daemon/links.hpp"

#include <algorithm>

#include "io/session_messages.hpp"
#include "protocol/node_messages.hpp"

namespace ductile::daemon {
namespace {

constexpr Duration first_message_timeout = std::chrono::seconds(15);
/// For a dismissed agent to take its last message.
constexpr Duration farewell_timeout = std::chrono::seconds(5);
/// `ductile run` may be suspended, or its output in a pager, with the job's last lines still on their way.
constexpr Duration reader_timeout = std::chrono::hours(24);
/// For a `ductile run` to get back. One that was killed meanwhile never does, and its job is ended then.
constexpr Duration client_return_time = std::chrono::seconds(30);

}  // namespace

void Links::admit(std::unique_ptr<io::Connection> connection) {
    const LinkId id = core_.new_link();
    Link& link = links_[id];
    link.connection = std::move(connection);
    listen_to(id);
    link.expiry = loop_.after(first_message_timeout, [this, id] {
        reject(id, "it said nothing within " + format_duration(first_message_timeout) + " of its greeting");
    });
}

void Links::take_up() {
    for (const auto& [id, session] : core_.sessions().all()) {
        links_[id].has_spoken = true;
        if (session.is_agent) links_[id].ticket.emplace();
    }
    extend_grace(io::return_allowance);
}

void Links::listen_to(LinkId id) {
    const auto on_closed = [this, id](const std::string& cause) {
        Link& link = links_.at(id);
        if (link.ticket && link.silence >= options_.settings.silence_timeout) {
            // Its fence has killed it, and its ranks have the signal. They get a moment to die.
            link.expiry = loop_.after(interval_, [this, id] { drop(id, describe_silence()); });
            return;
        }
        if (!link.has_spoken && !link.pulse && cause != io::closed_by_peer)
            owner_.refuse(link.connection->peer(), cause);
        drop(id, cause);
    };
    links_.at(id).connection->start([this, id](const Packet& packet) { receive(id, packet); }, on_closed);
}

void Links::receive(LinkId id, const Packet& packet) {
    core::Actions actions;
    try {
        if (receive_for_session(id, packet)) return;
        actions = owner_.take(id, packet);
    } catch (const Error& error) {
        return reject(id, error.what());
    }
    Link& link = links_.at(id);
    if (!std::exchange(link.has_spoken, true)) {
        link.expiry.cancel();
        if (const auto hello = packet.as<AgentHello>()) {
            link.ticket = hello->ticket;
            link.silence = -io::return_allowance;  // It has yet to dial in for its beats.
            launcher_.note_joined(hello->ticket);
        }
    }
    owner_.carry_out(actions);
    owner_.links_changed();
}

bool Links::receive_for_session(LinkId id, const Packet& packet) {
    Link& link = links_.at(id);
    link.silence = {};
    if (const auto attach = packet.as<io::Attach>()) {
        receive_attach(id, *attach);
        return true;
    }
    if (const auto pulse = packet.as<io::Pulse>(); pulse && !link.has_spoken) {
        link.pulse = core_.sessions().find(pulse->token).value_or(shell_link);
        link.expiry.cancel();
        const io::HeartbeatTiming timing(options_.settings.silence_timeout);
        link.connection->break_when_cut_off(timing.probe, timing.patience);
    }
    if (link.pulse) {
        receive_beat(id);
        return true;
    }

    if (const auto sideways = packet.as<io::Sideways>()) {
        for (const auto& [other, session] : core_.sessions().all()) {
            if (session.node == sideways->to && has(other) && links_.at(other).connection)
                links_.at(other).connection->send(packet);
        }
        return true;
    }

    Session* session = core_.sessions().at(id);
    const auto send_receipt = [&] {
        link.bytes_since_receipt = 0;
        const uint64_t count =
            session != nullptr ? std::min(session->received - link.repeated, session->confirmable()) : 0;
        link.connection->send(io::Receipt{.received = count});
    };
    if (const auto receipt = packet.as<io::Receipt>()) {
        if (session != nullptr) session->confirm(std::min(receipt->received, link.sent));
        if (receipt->wants_answer) send_receipt();
        return true;
    }
    link.bytes_since_receipt += packet.body().size();
    if (link.bytes_since_receipt >= io::bytes_per_receipt) send_receipt();
    if (link.repeated == 0) return false;
    if (session->refill(session->received - link.repeated--, packet)) flush_all();
    return true;
}

void Links::receive_attach(LinkId id, const io::Attach& attach) {
    Link& link = links_.at(id);
    const io::Attached terms{options_.patience(), !options_.settings.is_private};
    if (link.has_spoken || link.pulse || core_.sessions().at(id) != nullptr) throw Error("misplaced message 'attach'");
    const std::optional<LinkId> known = core_.sessions().find(attach.token);
    if (!known && !attach.is_again) {
        core_.open_session(id, attach.token);
        return link.connection->send(terms);
    }

    Session* session = known ? core_.sessions().at(*known) : nullptr;
    if (session == nullptr) return end_session(id, "the pool has given up on it");
    // The journal lacks its end when the coordinator's host has crashed.
    if (attach.confirmed > session->received || attach.received < session->confirmed ||
        attach.received > session->confirmed + session->unconfirmed.size()) {
        return end_session(id, "the pool's journal has lost what they last said to each other");
    }
    Link& former = links_.at(*known);
    former.connection = std::move(link.connection);
    former.expiry.cancel();
    former.repeated = session->received - attach.confirmed;
    former.silence = {};
    links_.erase(id);
    listen_to(*known);
    former.connection->send(terms);
    session->confirm(attach.received);
    former.sent = session->confirmed;
    flush(*known);
    owner_.links_changed();
}

void Links::receive_beat(LinkId id) {
    const auto found = links_.find(links_.at(id).pulse.value_or(shell_link));
    if (found == links_.end() || found->second.is_dismissed) return end_session(id, "the pool has given up on it");
    Link& agent = found->second;
    agent.silence = {};
    // It has left any earlier connection.
    if (agent.pulse_link > id) return;
    if (const auto earlier = std::exchange(agent.pulse_link, id); earlier && earlier != id) links_.erase(*earlier);
    agent.without_pulse = {};
}

void Links::send(LinkId id, const Packet& packet) {
    if (core_.sessions().at(id) != nullptr) return flush(id);
    if (has(id) && links_.at(id).connection) links_.at(id).connection->send(packet);
}

void Links::flush(LinkId id) {
    const Session* session = core_.sessions().at(id);
    if (session == nullptr || !has(id) || !links_.at(id).connection) return;
    Link& link = links_.at(id);
    for (; link.sent < session->confirmed + session->unconfirmed.size(); ++link.sent) {
        const Packet* packet = session->unconfirmed.at(link.sent - session->confirmed)->whole();
        if (packet == nullptr) return;
        link.connection->send(*packet);
        if (packet->is<Dismiss>()) link.is_dismissed = true;
    }
    if (session->is_closing) close(id);
}

void Links::flush_all() {
    for (const auto& [id, link] : links_) flush(id);
}

void Links::warn_commands(const std::string& text) {
    for (const auto& [id, link] : links_) {
        if (link.is_command() && link.connection) link.connection->send(io::Warning{text});
    }
}

void Links::disconnect(LinkId id) { core_.sessions().at(id) != nullptr ? flush(id) : close(id); }

void Links::disconnect_all() {
    flush_all();
    std::erase_if(links_, [](const auto& link) { return !link.second.connection; });
    for (const auto& [id, link] : links_) close(id);
}

void Links::end_session(LinkId id, const std::string& cause) {
    links_.at(id).connection->send(io::SessionEnded{cause});
    close(id);
}

void Links::close(LinkId id) {
    const auto found = links_.find(id);
    if (found == links_.end() || !found->second.connection || std::exchange(found->second.closing, true)) return;
    Link& link = found->second;
    link.expiry.cancel();
    link.connection->close(
        [this, id] {
            forget(id);
            owner_.links_changed();
        },
        link.is_command() ? reader_timeout : farewell_timeout);
}

void Links::drop(LinkId id, const std::string& cause) {
    const Session* session = core_.sessions().at(id);
    const bool is_known = links_.at(id).has_spoken && (session == nullptr || !session->is_closing);
    // The journal must not have the one without the other.
    const core::Actions actions = is_known ? core_.link_closed(id, cause, owner_.now()) : core::Actions();
    forget(id);
    owner_.carry_out(actions);
}

void Links::forget(LinkId id) {
    if (const auto& ticket = links_.at(id).ticket) launcher_.note_left(*ticket);
    if (const auto pulse = links_.at(id).pulse_link) close(*pulse);
    links_.erase(id);
    core_.forget_session(id);
}

void Links::reject(LinkId id, const std::string& cause) {
    const std::string peer = links_.at(id).connection->peer();
    drop(id, cause);
    owner_.refuse(peer, cause);
}

bool Links::is_lost(Link& agent) {
    const Duration timeout = options_.settings.silence_timeout;
    // A node's lease may have been renewed until this coordinator began, by the refusals of its host.
    const bool is_silent = std::exchange(agent.silence, agent.silence + interval_) >= timeout && grace_ == Duration();
    if (agent.pulse_link && links_.contains(*agent.pulse_link)) {
        if (is_silent) links_.erase(*agent.pulse_link);
        return false;
    }
    const Duration closed_for = std::exchange(agent.without_pulse, agent.without_pulse + interval_);
    return is_silent && closed_for >= io::HeartbeatTiming(timeout).latest_break();
}

std::string Links::describe_silence() const {
    return "nothing was heard from it for " + format_duration(options_.settings.silence_timeout);
}

/// Silence is counted in these calls and not in time, so that a coordinator which was itself held up blames nobody.
void Links::watch_silence() {
    grace_ = std::max(grace_ - interval_, Duration());
    std::map<LinkId, std::string> lost;
    for (auto& [id, link] : links_) {
        const bool is_away = link.connection == nullptr;
        if (link.pulse || (!is_away && (!link.ticket || link.closing))) continue;
        const bool is_gone = link.ticket ? is_lost(link) : (link.silence += interval_) > client_return_time;
        if (is_gone) lost[id] = is_away ? "it did not return to the restarted coordinator" : describe_silence();
    }
    for (const auto& [id, cause] : lost) {
        if (links_.contains(id)) drop(id, cause);
    }
    flush_all();
}

bool Links::awaits_return(bool of_agents) const {
    return std::ranges::any_of(
        links_, [=](const auto& link) { return !link.second.connection && (link.second.ticket || !of_agents); });
}

}  // namespace ductile::daemon
