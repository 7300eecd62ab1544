#pragma once

// The coordinator's ends of sessions (io/session_messages.hpp), and the relay of payloads between them.
//
// The logic and the journal get a message without its payload (protocol/stream_messages.hpp): its *head*. When the
// logic passes a head on, it goes out with the payloads of all equal heads that have come in. That is one for output
// and input, and one from each node for a fence.
//
// A payload is not confirmed until all its receivers have it, or a checkpoint has. So its sender keeps it, and sends it
// again to a successor, which has only the head from the journal.

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/state/action.hpp"
#include "model/pool_state.hpp"

namespace ductile::daemon {

/// 0 for a message without a payload. Throws Error.
size_t payload_size(const Packet& packet);
Packet head_of(const Packet& packet);

struct Payload {
    Packet packet;            ///< The message that brought it.
    bool is_missing = false;  ///< That is only its head so far.
};
using Payloads = std::vector<std::shared_ptr<Payload>>;

struct Outgoing {
    Packet head;
    Payloads payloads;
    std::optional<Packet> joined;

    /// Null while a payload is missing.
    const Packet* whole();
};

struct SessionFacts {
    LinkId link = 0;
    std::string token;
    bool is_agent = false;
    std::optional<NodeId> node;  ///< Once the logic has accepted the agent.
    std::string node_name;
    bool is_closing = false;  ///< The logic has said its last.
    uint64_t received = 0;
    uint64_t confirmed = 0;
};

struct Session : SessionFacts {
    /// A payload that has come in by this session.
    struct Relayed {
        uint64_t number = 0;
        uint64_t bytes_before = 0;
        std::weak_ptr<Payload> payload;
    };

    std::deque<std::shared_ptr<Outgoing>> unconfirmed;
    std::deque<Relayed> relayed;
    uint64_t relayed_bytes = 0;

    // These are of its present connection, and a successor begins them anew.
    std::optional<LinkId> carrier;  ///< See Switchboard. None while it is away.
    int attempt = 0;
    uint64_t sent = 0;
    uint64_t repeated = 0;  ///< Packets yet to come that the logic has had.
    size_t bytes_since_receipt = 0;
    bool is_dismissed = false;  ///< Its beats no longer count, so that one which does not exit is lost in time.

    bool has_sent_all() const { return sent == confirmed + unconfirmed.size(); }
    /// Null also while that lacks a payload.
    const Packet* next_to_send() const { return has_sent_all() ? nullptr : unconfirmed.at(sent - confirmed)->whole(); }
    void confirm(uint64_t count);
    /// How many of its packets the other side need not keep.
    uint64_t confirmable();
    /// The payloads that it must keep for that reason.
    uint64_t withheld_bytes() { return confirmable() == received ? 0 : relayed_bytes - relayed.front().bytes_before; }
    /// Takes a packet that is sent again. False if nobody was waiting for it.
    bool refill(uint64_t number, const Packet& packet);
};

/// A packet's kind and body.
using SavedPacket = std::pair<std::string, std::string>;

class Sessions {
public:
    struct Saved {
        std::vector<SavedPacket> sent;  ///< Each once, however many sessions have yet to confirm it.
        std::map<LinkId, std::pair<SessionFacts, std::vector<size_t>>> sessions;
        std::map<SavedPacket, std::vector<SavedPacket>> waiting;
    };

    void open(LinkId link, const std::string& token);
    /// The payloads that it has not sent again are lost.
    void end(LinkId link);
    Session* at(LinkId link);
    std::optional<LinkId> find(const std::string& token) const;
    Session* of_node(NodeId node);
    /// Passes over those that have none.
    std::vector<Session*> of_nodes(const NodeSet& nodes);
    const std::unordered_map<LinkId, Session>& all() const { return sessions_; }

    /// The logic has taken in `head`. Its sender is to keep the payload, if there is a journal to have the head.
    void note_received(LinkId link, const Packet& head, std::shared_ptr<Payload> payload, bool is_journaled);
    void note_received(const NodeSet& nodes);
    /// Queues what the logic has then done for the sessions that it goes to.
    void note_sent(const core::Actions& actions, const PoolState& pool);

    /// Somebody keeps too much that no checkpoint has, or can keep it no longer.
    bool needs_saving() const { return needs_saving_; }
    /// Nothing while a payload is missing. Otherwise nobody needs to keep a payload any longer.
    std::optional<Saved> save();
    void restore(const Saved& saved);

private:
    Session& add(LinkId link);
    void close(Session& session);
    Session*& place_of(NodeId node);

    std::unordered_map<LinkId, Session> sessions_;
    std::vector<Session*> by_link_;
    std::vector<Session*> agents_;             ///< By node. Side by side, as a merged answer comes from thousands.
    std::map<std::string, LinkId> links_;      ///< By token.
    std::map<SavedPacket, Payloads> waiting_;  ///< By the head that the logic has yet to pass on.
    bool needs_saving_ = false;
};

}  // namespace ductile::daemon
