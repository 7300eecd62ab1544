// Sessions, the watch for silent nodes, and the return of both to a coordinator that was started again.

#include <algorithm>
#include <utility>

#include "daemon/server.hpp"
#include "io/heartbeat_timing.hpp"
#include "model/log_events.hpp"
#include "protocol/command_messages.hpp"

namespace ductile::daemon {
namespace {

/// For a `ductile run` to get back. One that was killed meanwhile never does, and its job is ended then.
constexpr Duration client_return_time = std::chrono::seconds(30);
constexpr Duration longest_journal_pause = std::chrono::seconds(10);

}  // namespace

void Server::take_up() {
    for (const auto& [id, session] : core_.sessions()) {
        Link& link = links_[id];
        link.has_spoken = true;
        if (session.is_agent) link.ticket.emplace();
    }
    lease_grace_ = options_.settings.silence_timeout + io::return_allowance;
    for (const auto& [name, node] : core_.logic().state().nodes) former_nodes_.insert(name);
    report(PoolResumed{.absence = std::max(time_since_1970() - core_.wall_time(), Duration()), .restarted = true});
    const std::vector<Packet> orders = core_.open_orders();
    queue_.take_up(orders);
}

void Server::receive_attach(LinkId id, const io::Attach& attach) {
    Link& link = links_.at(id);
    const io::Attached terms{options_.patience(), !options_.settings.is_private};
    if (link.has_spoken || link.pulse || core_.session(id) != nullptr) throw Error("misplaced message 'attach'");
    const std::optional<LinkId> known = core_.find_session(attach.token);
    if (!known && !attach.is_again) {
        core_.open_session(id, attach.token);
        return link.connection->send(terms);
    }

    Session* session = known ? core_.session(*known) : nullptr;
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
    former.resend_from = session->confirmed;
    resend(*known);
    review_return();
}

void Server::resend(LinkId id) {
    const Session& session = *core_.session(id);
    Link& link = links_.at(id);
    for (uint64_t next = *std::exchange(link.resend_from, std::nullopt);
         next < session.confirmed + session.unconfirmed.size(); ++next) {
        const Session::Outgoing& outgoing = *session.unconfirmed.at(next - session.confirmed);
        if (outgoing.lacks_text) {
            link.resend_from = next;
            return;
        }
        std::string frame;
        send(id, outgoing.packet, frame);
    }
    if (session.is_closing) disconnect(id);
}

void Server::resend_to_all() {
    for (const auto& [id, link] : links_) {
        if (link.resend_from && core_.session(id) != nullptr) resend(id);
    }
}

void Server::end_session(LinkId id, const std::string& cause) {
    links_.at(id).connection->send(io::SessionEnded{cause});
    disconnect(id);
}

bool Server::receive_for_session(LinkId id, const Packet& packet) {
    Link& link = links_.at(id);
    link.silence = {};
    if (const auto attach = packet.as<io::Attach>()) {
        receive_attach(id, *attach);
        return true;
    }
    if (const auto pulse = packet.as<io::Pulse>(); pulse && !link.has_spoken) {
        link.pulse = core_.find_session(pulse->token).value_or(shell_link);
        link.expiry.cancel();
        const io::HeartbeatTiming timing(options_.settings.silence_timeout);
        link.connection->break_when_cut_off(timing.probe, timing.patience);
    }
    if (link.pulse) {
        receive_beat(id);
        return true;
    }

    Session* session = core_.session(id);
    const auto send_receipt = [&] {
        link.bytes_since_receipt = 0;
        const uint64_t count =
            session != nullptr ? std::min(session->received - link.repeated, session->confirmable()) : 0;
        link.connection->send(io::Receipt{.received = count});
    };
    if (const auto receipt = packet.as<io::Receipt>()) {
        if (session != nullptr) session->confirm(receipt->received);
        if (receipt->wants_answer) send_receipt();
        return true;
    }
    link.bytes_since_receipt += packet.body().size();
    if (link.bytes_since_receipt >= io::bytes_per_receipt) send_receipt();
    if (link.repeated == 0) return false;
    if (session->refill(session->received - link.repeated--, packet)) resend_to_all();
    return true;
}

void Server::receive_beat(LinkId id) {
    const auto found = links_.find(links_.at(id).pulse.value_or(shell_link));
    if (found == links_.end() || found->second.is_dismissed) return end_session(id, "the pool has given up on it");
    Link& agent = found->second;
    agent.silence = {};
    // It has left any earlier connection.
    if (agent.pulse_link > id) return;
    if (const auto earlier = std::exchange(agent.pulse_link, id); earlier && earlier != id) links_.erase(*earlier);
    agent.without_pulse = {};
}

bool Server::is_lost(Link& agent) {
    const Duration timeout = options_.settings.silence_timeout;
    // A node's lease may have been renewed until this coordinator began, by the refusals of its host.
    const bool is_silent =
        std::exchange(agent.silence, agent.silence + watch_interval_) >= timeout && lease_grace_ == Duration();
    if (agent.pulse_link && links_.contains(*agent.pulse_link)) {
        if (is_silent) links_.erase(*agent.pulse_link);
        return false;
    }
    const Duration closed_for = std::exchange(agent.without_pulse, agent.without_pulse + watch_interval_);
    return is_silent && closed_for >= io::HeartbeatTiming(timeout).latest_break();
}

std::string Server::describe_silence() const {
    return "nothing was heard from it for " + format_duration(options_.settings.silence_timeout);
}

/// Silence is counted in these calls and not in time, so that a coordinator which was itself held up blames nobody.
void Server::watch_silence() {
    watch_ = loop_.after(watch_interval_, [this] {
        watch_silence();
        // The journal's age tells a successor whether anybody still waits.
        const bool is_old = now() - core_.time() >= std::min(options_.patience() / 10, longest_journal_pause);
        if (is_old && !options_.settings.is_private && !exiting_) carry_out(core_.tick(now()));

        lease_grace_ = std::max(lease_grace_ - watch_interval_, Duration());
        std::map<LinkId, std::string> lost;
        for (auto& [id, link] : links_) {
            const bool is_away = link.connection == nullptr;
            if (link.pulse || (!is_away && (!link.ticket || link.closing))) continue;
            const bool is_gone = link.ticket ? is_lost(link) : (link.silence += watch_interval_) > client_return_time;
            if (is_gone) lost[id] = is_away ? "it did not return to the restarted coordinator" : describe_silence();
        }
        for (const auto& [id, cause] : lost) {
            if (links_.contains(id)) drop(id, cause);
        }
        resend_to_all();
        review_return();
    });
}

bool Server::awaits_agents() const {
    return std::ranges::any_of(links_, [](const auto& link) { return link.second.ticket && !link.second.connection; });
}

void Server::review_return() {
    if (awaiting_return_.empty() || awaits_agents() || exiting_) return;
    for (const LinkId id : std::exchange(awaiting_return_, {})) {
        if (!links_.contains(id)) continue;
        AddNodes lost;
        for (const Host& host : options_.settings.hosts) {
            if (former_nodes_.erase(host.name) == 1 && !core_.logic().state().nodes.contains(host.name)) {
                lost.hosts.push_back(host);
            }
        }
        if (lost.hosts.empty()) {
            links_.at(id).connection->send(Done{});
            disconnect(id);
        } else {
            carry_out(core_.receive(id, lost, now()));
        }
    }
}

}  // namespace ductile::daemon
