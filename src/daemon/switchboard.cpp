#include "daemon/switchboard.hpp"

#include <algorithm>

#include "protocol/node_messages.hpp"

namespace ductile::daemon {

void Switchboard::connect(Session& session, LinkId carrier) {
    disconnect(session);
    session.carrier = carrier;
    if (session.node && carrier != session.link) carried_[carrier].insert(*session.node);
}

void Switchboard::disconnect(Session& session) {
    const auto carrier = std::exchange(session.carrier, std::nullopt);
    if (carrier && session.node && carried_.contains(*carrier)) carried_.at(*carrier).erase(*session.node);
}

void Switchboard::cut(LinkId carrier) {
    const auto carried = carried_.extract(carrier);
    if (!carried) return;
    for (Session* session : sessions_.of_nodes(carried.mapped())) session->carrier.reset();
}

void Switchboard::write(LinkId carrier, const NodeSet& receivers, const Packet& packet) {
    const std::optional<NodeId> own = sessions_.at(carrier)->node;
    if (own.has_value() && receivers == NodeSet{*own}) return wires_.write(carrier, packet);
    wires_.write(carrier, io::Down{receivers, packet});
}

bool Switchboard::send_next(const std::vector<LinkId>& links) {
    std::map<std::pair<LinkId, const Packet*>, NodeSet> batches;
    auto batch = batches.end();
    const auto write_batches = [&] {
        for (const auto& [next, receivers] : std::exchange(batches, {})) write(next.first, receivers, *next.second);
        batch = batches.end();
    };
    std::vector<LinkId> finished;
    bool has_sent = false;
    for (const LinkId link : links) {
        Session* session = sessions_.at(link);
        if (session == nullptr || !session->carrier) continue;
        const std::pair next(*session->carrier, session->next_to_send());
        if (next.second != nullptr) {
            has_sent = true;
            ++session->sent;
            if (next.second->is<Dismiss>()) {
                write_batches();
                dismiss(*session);
            }
            if (session->node) {
                if (batch == batches.end() || batch->first != next) batch = batches.try_emplace(next).first;
                batch->second.insert(*session->node);
            } else {
                wires_.write(link, *next.second);
            }
        }
        if (session->is_closing && session->has_sent_all()) finished.push_back(link);
    }
    write_batches();
    for (const LinkId link : finished) wires_.sent_last(link);
    return has_sent;
}

/// When a pool stops, those below it would otherwise look in vain for the coordinator.
void Switchboard::dismiss(Session& session) {
    session.is_dismissed = true;
    if (!session.node) return;
    for (const NodeId child : tree_.children_of(*session.node)) {
        if (const Session* below = sessions_.of_node(child)) flush(below->link);
    }
}

void Switchboard::flush(LinkId link) {
    const std::vector<LinkId> links{link};
    while (send_next(links)) continue;
}

void Switchboard::send_aside(const Session& session, const Packet& packet) {
    if (!session.carrier) return;
    session.node ? write(*session.carrier, {*session.node}, packet) : wires_.write(*session.carrier, packet);
}

void Switchboard::pass_sideways(const io::Sideways& sideways) {
    const Session* to = sessions_.of_node(sideways.to);
    if (to != nullptr && to->carrier) wires_.write(*to->carrier, sideways);
}

Switchboard::Senders Switchboard::senders_on(LinkId carrier, const NodeSet& nodes) {
    Senders senders = sessions_.of_nodes(nodes);
    std::erase_if(senders, [carrier](const Session* session) { return session->carrier != carrier; });
    return senders;
}

void Switchboard::take_receipt(const Senders& senders, const io::Receipt& receipt) {
    for (Session* session : senders) session->confirm(std::min(receipt.received, session->sent));
    if (receipt.wants_answer) send_receipts(senders);
}

void Switchboard::send_receipts(const Senders& sessions) {
    std::map<uint64_t, NodeSet> by_count;
    for (Session* session : sessions) {
        session->bytes_since_receipt = 0;
        const uint64_t count = std::min(session->received - session->repeated, session->confirmable());
        session->node ? by_count[count].insert(*session->node) : send_aside(*session, io::Receipt{count});
    }
    for (const auto& [count, nodes] : by_count) write(sessions.front()->carrier.value(), nodes, io::Receipt{count});
}

bool Switchboard::count(Senders& senders, const Packet& packet) {
    if (senders.empty()) return false;
    const size_t share = packet.body().size() / senders.size() + 1;
    Senders owed;
    for (Session* session : senders) {
        if ((session->bytes_since_receipt += share) >= io::bytes_per_receipt) owed.push_back(session);
    }
    send_receipts(owed);
    bool has_refilled = false;
    std::erase_if(senders, [&](Session* session) {
        if (session->repeated == 0) return false;
        has_refilled = session->refill(session->received - session->repeated--, packet) || has_refilled;
        return true;
    });
    return has_refilled;
}

}  // namespace ductile::daemon
