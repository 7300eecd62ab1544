#include "daemon/sessions.hpp"

#include <algorithm>
#include <set>

#include "core/state/context.hpp"
#include "io/session_messages.hpp"
#include "protocol/node_messages.hpp"
#include "protocol/shell_messages.hpp"
#include "protocol/stream_messages.hpp"

namespace ductile::daemon {
namespace {

/// One reader that has stopped must not make an agent keep all that other jobs print.
constexpr uint64_t most_withheld_bytes = uint64_t{32} << 20;

/// Each command takes an id, so the index would grow for as long as the pool runs.
constexpr LinkId most_indexed_links = LinkId{1} << 20;

bool can_have_payload(const Packet& packet) {
    return packet.is<Output>() || packet.is<Input>() || packet.is<FenceData>();
}

std::string_view payload_of(const Packet& packet) {
    std::string_view rest = packet.body();
    binary::read<JobId>(rest);
    const size_t length = binary::read_length(rest);
    return rest.substr(0, length);
}

Packet with_payload(const Packet& packet, const std::string& payload) {
    const std::string_view former = payload_of(packet);
    std::string body;
    binary::write(body, std::pair(core::job_of(packet), payload.size()));
    body.append(payload).append(former.data() + former.size(), packet.body().data() + packet.body().size());
    return {packet.kind(), std::move(body)};
}

SavedPacket saved_form(const Packet& packet) { return {packet.kind(), packet.body()}; }

bool is_missing(const std::shared_ptr<Payload>& payload) { return payload->is_missing; }

}  // namespace

size_t payload_size(const Packet& packet) { return can_have_payload(packet) ? payload_of(packet).size() : 0; }

Packet head_of(const Packet& packet) { return can_have_payload(packet) ? with_payload(packet, "") : packet; }

const Packet* Outgoing::whole() {
    if (payloads.empty()) return &head;
    if (joined) return &*joined;
    if (std::ranges::any_of(payloads, is_missing)) return nullptr;
    std::string all;
    for (const auto& payload : payloads) {
        if (payloads.size() == 1 || payload->packet.is<PayloadLost>()) return &payload->packet;
        all += payload_of(payload->packet);
    }
    return &joined.emplace(with_payload(head, all));
}

void Session::confirm(uint64_t count) {
    for (; confirmed < count && !unconfirmed.empty(); ++confirmed) unconfirmed.pop_front();
}

uint64_t Session::confirmable() {
    while (!relayed.empty() && relayed.front().payload.expired()) relayed.pop_front();
    return relayed.empty() ? received : relayed.front().number;
}

bool Session::refill(uint64_t number, const Packet& packet) {
    const auto found = std::ranges::lower_bound(relayed, number, {}, &Relayed::number);
    const auto payload = found != relayed.end() && found->number == number ? found->payload.lock() : nullptr;
    if (!payload || !payload->is_missing) return false;
    *payload = {packet};
    return true;
}

void Sessions::open(LinkId link, const std::string& token) {
    add(link).link = link;
    sessions_[link].token = token;
    links_[token] = link;
}

void Sessions::end(LinkId link) {
    auto ended = sessions_.extract(link);
    if (!ended) return;
    if (link < by_link_.size()) by_link_[link] = nullptr;
    links_.erase(ended.mapped().token);
    if (const auto node = ended.mapped().node) place_of(*node) = nullptr;
    needs_saving_ = needs_saving_ || ended.mapped().withheld_bytes() > 0;
    for (const Session::Relayed& one : ended.mapped().relayed) {
        const auto payload = one.payload.lock();
        if (payload && payload->is_missing) *payload = {PayloadLost{core::job_of(payload->packet)}};
    }
}

Session* Sessions::at(LinkId link) {
    if (link < most_indexed_links) return link < by_link_.size() ? by_link_[link] : nullptr;
    return sessions_.contains(link) ? &sessions_.at(link) : nullptr;
}

Session& Sessions::add(LinkId link) {
    if (link >= most_indexed_links) return sessions_[link];
    if (link >= by_link_.size()) by_link_.resize(link + 1);
    return *(by_link_[link] = &sessions_[link]);
}

Session*& Sessions::place_of(NodeId node) {
    if (node >= std::ssize(agents_)) agents_.resize(static_cast<size_t>(node) + 1);
    return agents_[static_cast<size_t>(node)];
}

Session* Sessions::of_node(NodeId node) {
    return node >= 0 && node < std::ssize(agents_) ? agents_[static_cast<size_t>(node)] : nullptr;
}

std::vector<Session*> Sessions::of_nodes(const NodeSet& nodes) {
    std::vector<Session*> found;
    for (const NodeSet::Run& run : nodes.runs()) {
        for (NodeId node = std::max(run.first, 0); node < run.end() && node < std::ssize(agents_); ++node) {
            if (Session* session = of_node(node)) found.push_back(session);
        }
    }
    return found;
}

std::optional<LinkId> Sessions::find(const std::string& token) const {
    return links_.contains(token) ? std::optional(links_.at(token)) : std::nullopt;
}

void Sessions::note_received(LinkId link, const Packet& head, std::shared_ptr<Payload> payload, bool is_journaled) {
    Session* from = at(link);
    if (from == nullptr) return;
    if (++from->received == 1) from->is_agent = head.is<AgentHello>();
    if (!payload) return;
    if (is_journaled) from->relayed.push_back({from->received - 1, from->relayed_bytes, payload});
    from->relayed_bytes += payload->packet.body().size();
    needs_saving_ = needs_saving_ || from->withheld_bytes() > most_withheld_bytes;
    waiting_[saved_form(head)].push_back(std::move(payload));
}

void Sessions::note_received(const NodeSet& nodes) {
    for (Session* from : of_nodes(nodes)) ++from->received;
}

void Sessions::note_sent(const core::Actions& actions, const PoolState& pool) {
    std::set<JobId> requeued;
    for (const auto& [links, packet] : actions) {
        std::shared_ptr<Outgoing> outgoing;
        for (const LinkId link : links) {
            Session* to = at(link);
            if (to == nullptr || to->is_closing) continue;
            if (!outgoing) outgoing = std::make_shared<Outgoing>(Outgoing{packet});
            to->unconfirmed.push_back(outgoing);
        }
        if (outgoing && can_have_payload(packet)) outgoing->payloads = std::exchange(waiting_[saved_form(packet)], {});
        if (const auto order = packet.as<Disconnect>(); order && at(order->link) != nullptr) close(*at(order->link));
        if (const auto accepted = packet.as<AgentAccepted>(); accepted && at(links.front()) != nullptr) {
            Session& agent = *(place_of(accepted->id) = at(links.front()));
            agent.node = accepted->id;
            agent.node_name = accepted->node;
        }
        if (packet.is<JobRequeued>()) requeued.insert(core::job_of(packet));
    }
    // The logic holds on only to the parts of fences, and only for as long as their launch lasts.
    std::erase_if(waiting_, [&](const auto& entry) {
        std::string_view body = entry.first.second;
        const auto job = pool.jobs.find(binary::read<JobId>(body));
        return entry.second.empty() || entry.first.first != FenceData::record_name || job == pool.jobs.end() ||
               job->second.phase != JobPhase::running || requeued.contains(job->first);
    });
}

void Sessions::close(Session& session) {
    session.is_closing = true;
    // A reader that is far behind may stay so for hours, and its job's agents need not.
    size_t unread = 0;
    for (const auto& sent : session.unconfirmed) {
        for (const auto& payload : sent->payloads) unread += payload->packet.body().size();
    }
    needs_saving_ = needs_saving_ || unread > 2 * io::bytes_per_receipt;
}

std::optional<Sessions::Saved> Sessions::save() {
    Saved saved;
    for (const auto& [head, payloads] : waiting_) {
        if (std::ranges::any_of(payloads, is_missing)) return std::nullopt;
        for (const auto& payload : payloads) saved.waiting[head].push_back(saved_form(payload->packet));
    }
    std::map<const Outgoing*, size_t> places;
    for (const auto& [link, session] : sessions_) {
        auto& [facts, unconfirmed] = saved.sessions[link];
        facts = static_cast<const SessionFacts&>(session);
        for (const auto& sent : session.unconfirmed) {
            if (sent->whole() == nullptr) return std::nullopt;
            const auto [place, is_new] = places.try_emplace(sent.get(), saved.sent.size());
            if (is_new) saved.sent.push_back(saved_form(*sent->whole()));
            unconfirmed.push_back(place->second);
        }
    }
    needs_saving_ = false;
    for (auto& [link, session] : sessions_) session.relayed.clear();
    return saved;
}

void Sessions::restore(const Saved& saved) {
    for (const auto& [head, packets] : saved.waiting) {
        for (const auto& [kind, body] : packets)
            waiting_[head].push_back(std::make_shared<Payload>(Payload{{kind, body}}));
    }
    std::vector<std::shared_ptr<Outgoing>> sent;
    sent.reserve(saved.sent.size());
    for (const auto& [kind, body] : saved.sent) sent.push_back(std::make_shared<Outgoing>(Outgoing{{kind, body}}));
    for (const auto& [link, kept] : saved.sessions) {
        Session& session = add(link) = {kept.first};
        links_[session.token] = link;
        if (session.node) place_of(*session.node) = &session;
        for (const size_t place : kept.second) session.unconfirmed.push_back(sent.at(place));
    }
}

}  // namespace ductile::daemon
