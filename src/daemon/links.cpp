#include "daemon/links.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "daemon/log_files.hpp"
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

constexpr const char* given_up = "the pool has given up on it";

/// The journal lacks its end when the coordinator's host has crashed.
bool fits(const io::Attach& attach, const Session& session) {
    return attach.confirmed <= session.received && attach.received >= session.confirmed &&
           attach.received <= session.confirmed + session.unconfirmed.size();
}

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
        links_[id].node = session.node;
        if (session.is_agent) links_[id].ticket.emplace();
    }
    extend_grace(io::return_allowance);
}

void Links::listen_to(LinkId id) {
    links_.at(id).connection->start(
        [this, id](const Packet& packet) {
            try {
                receive(id, packet);
            } catch (const Error& error) {
                if (!has(id)) throw;
                reject(id, error.what());
            }
        },
        [this, id](const std::string& cause) { note_closed(id, cause); });
}

void Links::note_closed(LinkId id, const std::string& cause) {
    Link& link = links_.at(id);
    if (link.ticket && link.silence >= options_.settings.silence_timeout) {
        // Its fence has killed it, and its ranks have the signal. They get a moment to die.
        link.expiry = loop_.after(interval_, [this, id] { drop(id, describe_silence()); });
        return;
    }
    if (!link.has_spoken && !link.pulse && cause != io::closed_by_peer) owner_.refuse(link.connection->peer(), cause);
    const std::optional<LinkId> owner = link.pulse;
    drop(id, cause);
    if (!owner || !has(*owner) || links_.at(*owner).pulse_link != id || cause != io::closed_by_peer) return;
    // Its kernel also hangs up, but only when the beats have not got through for a while.
    Link& agent = links_.at(*owner);
    agent.has_hung_up =
        agent.silence + interval_ < io::HeartbeatTiming(options_.settings.silence_timeout).soonest_break();
    if (agent.has_left_parent) note_closed(*owner, cause);
}

void Links::receive(LinkId id, const Packet& packet) {
    Link& link = links_.at(id);
    link.silence = {};
    if (const auto attach = packet.as<io::Attach>()) return receive_attach(id, *attach);
    if (const auto pulse = packet.as<io::Pulse>(); pulse && !link.has_spoken) {
        link.pulse = core_.sessions().find(pulse->token).value_or(shell_link);
        link.expiry.cancel();
        const io::HeartbeatTiming timing(options_.settings.silence_timeout);
        link.connection->break_when_cut_off(timing.probe, timing.patience);
    }
    if (link.pulse) return receive_beat(id);

    if (link.node) {
        if (const auto up = packet.as<io::Up>()) return receive_relayed(id, *up);
        if (const auto sideways = packet.as<io::Sideways>()) {
            if (sideways->to == io::Sideways::coordinator) return receive_aside(sideways->packet.open());
            return switchboard_.pass_sideways(*sideways);
        }
    }
    if (Session* session = core_.sessions().at(id)) return receive_in_session({session}, packet);
    const auto receipt = packet.as<io::Receipt>();
    if (!receipt) return deliver(id, packet);
    if (receipt->wants_answer) link.connection->send(io::Receipt{});
}

void Links::receive_relayed(LinkId carrier, const io::Up& up) {
    const Packet packet = up.packet.open();
    if (const auto attach = packet.as<io::Attach>()) {
        Session* session = core_.sessions().of_node(attach->node);
        // One that gets no answer comes to the coordinator itself, and then hears why.
        if (session == nullptr || session->token != attach->token || attach->attempt <= session->attempt) return;
        Link& link = links_.at(session->link);
        if (link.closing || session->link == carrier || !fits(*attach, *session)) return;
        link.connection.reset();
        return resume(*session, carrier, *attach);
    }
    Switchboard::Senders senders = switchboard_.senders_on(carrier, up.senders);
    const auto gone = packet.as<io::Gone>();
    if (!gone) {
        std::erase_if(senders, [](const Session* session) { return session->is_closing; });
        return receive_in_session(std::move(senders), packet);
    }
    std::optional<LinkId> closed;
    for (Session* session : senders) {
        switchboard_.disconnect(*session);
        if (session->node == gone->node) closed = session->link;
    }
    if (closed) {
        // While its beats go on, it is only the way between two nodes that has failed, and it will be back.
        Link& link = links_.at(*closed);
        link.has_left_parent = true;
        if (link.closing || !has_pulse(link)) note_closed(*closed, io::closed_by_peer);
    }
    owner_.links_changed();
}

void Links::receive_in_session(Switchboard::Senders senders, const Packet& packet) {
    if (const auto receipt = packet.as<io::Receipt>()) return switchboard_.take_receipt(senders, *receipt);
    if (switchboard_.count(senders, packet)) flush_all();
    if (senders.empty()) return;
    if (senders.size() == 1) return deliver(senders.front()->link, packet);
    NodeSet nodes;
    for (const Session* session : senders) nodes.insert(session->node.value());
    owner_.carry_out(core_.receive_merged(nodes, packet, owner_.now()));
}

void Links::receive_aside(const Packet& packet) {
    if (const auto ended = packet.as<LoginEnded>()) return launcher_.note_login_ended(*ended);
    if (const auto port = packet.as<Port>()) tree_.note_port(*port);
    if (const auto stayed = packet.as<Stayed>()) {
        log_message(fmt::format("{} keeps its own link: {}", name_of(stayed->node), stayed->cause));
        tree_.note_stayed(stayed->node);
    }
    arranger_.review();
}

void Links::deliver(LinkId id, const Packet& packet) {
    core::Actions actions;
    try {
        actions = owner_.take(id, packet);
    } catch (const Error& error) {
        return reject(id, error.what());
    }
    Link& link = links_.at(id);
    const bool is_first = !std::exchange(link.has_spoken, true);
    if (is_first) link.expiry.cancel();
    const auto hello = is_first ? packet.as<AgentHello>() : std::nullopt;
    if (hello) {
        link.ticket = hello->ticket;
        link.silence = -io::return_allowance;  // It has yet to dial in for its beats.
        if (const Session* session = core_.sessions().at(id)) link.node = session->node;
        if (link.node) tree_.attach(*link.node, std::nullopt);
        arranger_.review();
    }
    const std::optional<NodeId> node = link.node;
    owner_.carry_out(actions);
    if (hello) launcher_.note_joined(hello->ticket, node);
    owner_.links_changed();
}

void Links::receive_attach(LinkId id, const io::Attach& attach) {
    Link& link = links_.at(id);
    if (link.has_spoken || link.pulse || core_.sessions().at(id) != nullptr) throw Error("misplaced message 'attach'");
    const std::optional<LinkId> known = core_.sessions().find(attach.token);
    if (!known && !attach.is_again) {
        core_.open_session(id, attach.token);
        switchboard_.connect(*core_.sessions().at(id), id);
        return link.connection->send(io::Attached{options_.patience(), !options_.settings.is_private});
    }

    Session* session = known ? core_.sessions().at(*known) : nullptr;
    if (session == nullptr) return end_session(id, given_up);
    if (!fits(attach, *session))
        return end_session(id, "the pool's journal has lost what they last said to each other");
    links_.at(*known).connection = std::move(link.connection);
    links_.erase(id);
    listen_to(*known);
    resume(*session, *known, attach);
}

void Links::resume(Session& session, LinkId carrier, const io::Attach& attach) {
    Link& link = links_.at(session.link);
    link.expiry.cancel();
    link.closing = link.has_left_parent = false;
    link.silence = {};
    session.attempt = attach.attempt;
    session.repeated = session.received - attach.confirmed;
    session.confirm(attach.received);
    session.sent = session.confirmed;
    switchboard_.cut(session.link);
    switchboard_.connect(session, carrier);
    if (link.node) {
        tree_.attach(*link.node, attach.parent);
        arranger_.review();
        const std::string to = attach.parent ? name_of(*attach.parent) : "the coordinator";
        log_message(fmt::format("{} links to {}", session.node_name, to));
    }
    switchboard_.send_aside(session, io::Attached{options_.patience(), !options_.settings.is_private, attach.attempt});
    switchboard_.flush(session.link);
    owner_.links_changed();
}

std::string Links::name_of(NodeId node) const {
    const Session* session = core_.sessions().of_node(node);
    return session != nullptr ? session->node_name : "a node that has left";
}

void Links::receive_beat(LinkId id) {
    const auto found = links_.find(links_.at(id).pulse.value_or(shell_link));
    const Session* session = found == links_.end() ? nullptr : core_.sessions().at(found->first);
    if (session == nullptr) return end_session(id, given_up);
    Link& agent = found->second;
    // A dismissal that goes through parents gets the time of one beat to arrive.
    if (session->is_dismissed && (agent.connection || std::exchange(agent.has_beaten_since_dismissal, true)))
        return end_session(id, given_up);
    agent.silence = {};
    // It has left any earlier connection.
    if (agent.pulse_link > id) return;
    if (const auto earlier = std::exchange(agent.pulse_link, id); earlier && earlier != id) links_.erase(*earlier);
    agent.without_pulse = {};
    agent.has_hung_up = false;
}

void Links::send(const std::vector<LinkId>& ids, const Packet& packet) {
    if (ids.size() == 1 && core_.sessions().at(ids.front()) == nullptr) return write(ids.front(), packet);
    switchboard_.send_next(ids);
}

void Links::write(LinkId carrier, const Packet& packet) {
    if (has(carrier) && links_.at(carrier).connection) links_.at(carrier).connection->send(packet);
}

bool Links::is_away(LinkId id) const {
    const Session* session = core_.sessions().at(id);
    return session != nullptr && !session->carrier;
}

void Links::flush_all() {
    std::vector<LinkId> behind;
    for (const auto& [id, session] : core_.sessions().all()) {
        if (!session.has_sent_all() || session.is_closing) behind.push_back(id);
    }
    while (switchboard_.send_next(behind)) continue;
}

void Links::warn_commands(const std::string& text) {
    for (const auto& [id, link] : links_) {
        if (link.is_command() && link.connection) link.connection->send(io::Warning{text});
    }
}

void Links::disconnect(LinkId id) { core_.sessions().at(id) != nullptr ? switchboard_.flush(id) : close(id); }

void Links::disconnect_all() {
    flush_all();
    std::set<LinkId> ids;
    for (const auto& [id, link] : links_) {
        // An agent's heartbeats end with it.
        if (!link.closing && !(link.pulse && has(*link.pulse))) ids.insert(id);
    }
    for (const LinkId id : ids) is_away(id) ? forget(id) : close(id);
}

void Links::end_session(LinkId id, const std::string& cause) {
    links_.at(id).connection->send(io::SessionEnded{cause});
    close(id);
}

void Links::close(LinkId id) {
    if (!has(id) || std::exchange(links_.at(id).closing, true)) return;
    Link& link = links_.at(id);
    const auto finish = [this, id] {
        forget(id);
        owner_.links_changed();
    };
    if (!link.connection) {
        link.expiry = loop_.after(farewell_timeout, finish);
        return;
    }
    link.expiry.cancel();
    switchboard_.cut(id);
    link.connection->close(finish, link.is_command() ? reader_timeout : farewell_timeout);
}

void Links::drop(LinkId id, const std::string& cause) {
    Session* session = core_.sessions().at(id);
    const bool is_known = links_.at(id).has_spoken && (session == nullptr || !session->is_closing);
    if (session != nullptr) switchboard_.disconnect(*session);
    // The journal must not have the one without the other.
    const core::Actions actions = is_known ? core_.link_closed(id, cause, owner_.now()) : core::Actions();
    forget(id);
    owner_.carry_out(actions);
    owner_.links_changed();
}

void Links::forget(LinkId id) {
    const Link link = std::move(links_.extract(id).mapped());
    if (link.ticket) launcher_.note_left(*link.ticket, link.node);
    // One behind a silent parent may not have heard, and would wait for a successor.
    if (has_pulse(link)) link.connection ? close(*link.pulse_link) : end_session(*link.pulse_link, given_up);
    if (Session* session = core_.sessions().at(id)) switchboard_.disconnect(*session);
    // Others may have waited for a payload that it was to send again.
    if (link.has_spoken && !flush_) {
        flush_ = loop_.after(interval_, [this] {
            flush_.cancel();
            flush_all();
        });
    }
    switchboard_.cut(id);
    core_.forget_session(id);
    if (link.node) {
        if (const auto parent = tree_.parent_of(*link.node)) tell(*parent, Disown{*link.node});
        tree_.remove(*link.node);
        arranger_.review();
    }
    // Its parent may have been dismissed too, so nothing else tells that it has exited.
    if (link.pulse && has(*link.pulse)) {
        const Link& agent = links_.at(*link.pulse);
        if (agent.closing && !agent.connection && agent.pulse_link == id) forget(*link.pulse);
    }
}

void Links::reject(LinkId id, const std::string& cause) {
    const Link& link = links_.at(id);
    const std::string peer = link.connection ? link.connection->peer() : name_of(link.node.value());
    drop(id, cause);
    owner_.refuse(peer, cause);
}

bool Links::is_lost(Link& agent) {
    const Duration timeout = options_.settings.silence_timeout;
    // A node's lease may have been renewed until this coordinator began, by the refusals of its host.
    const bool is_silent = std::exchange(agent.silence, agent.silence + interval_) >= timeout && grace_ == Duration();
    if (has_pulse(agent)) {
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
        if (link.pulse || link.closing) continue;
        if (link.ticket ? is_lost(link) : is_away(id) && (link.silence += interval_) > client_return_time) {
            const bool has_returned = !is_away(id) || core_.sessions().at(id)->attempt > 0;
            lost[id] = has_returned ? describe_silence() : "it did not return to the restarted coordinator";
        } else if (link.has_hung_up && link.without_pulse > interval_ && is_away(id)) {
            lost[id] = io::closed_by_peer;  // Its parent has died with it, or would have said so.
        }
    }
    for (const auto& [id, cause] : lost) {
        if (links_.contains(id)) drop(id, cause);
    }
}

bool Links::awaits_return(bool of_agents) const {
    return std::ranges::any_of(links_, [&](const auto& link) {
        return (link.second.ticket || !of_agents) && !link.second.closing && is_away(link.first);
    });
}

}  // namespace ductile::daemon
