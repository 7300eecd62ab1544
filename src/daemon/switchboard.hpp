#pragma once

#include <map>
#include <vector>

#include "daemon/sessions.hpp"
#include "daemon/tree.hpp"
#include "io/relay_messages.hpp"
#include "io/session_messages.hpp"

namespace ductile::daemon {

/// Carries sessions over connections, and does no I/O. A session's *carrier* is the link whose connection has its
/// packets: its own, or that of the agent at the top of its branch. A packet for many goes once to each carrier.
class Switchboard {
public:
    class Wires {
    public:
        virtual void write(LinkId carrier, const Packet& packet) = 0;
        /// The logic has said its last to that session, and all of it has been written.
        virtual void sent_last(LinkId link) = 0;

    protected:
        ~Wires() = default;
    };
    using Senders = std::vector<Session*>;

    Switchboard(Wires& wires, Sessions& sessions, const Tree& tree) : wires_(wires), sessions_(sessions), tree_(tree) {}

    void connect(Session& session, LinkId carrier);
    void disconnect(Session& session);
    /// Its connection has ended. Those that it has carried are away until they attach again.
    void cut(LinkId carrier);

    /// Sends each the next packet of its queue, unless that lacks a payload. False if there was none to send.
    bool send_next(const std::vector<LinkId>& links);
    void flush(LinkId link);
    /// A packet that is not counted.
    void send_aside(const Session& session, const Packet& packet);
    void pass_sideways(const io::Sideways& sideways);

    /// Those of the nodes that are to be believed on this carrier.
    Senders senders_on(LinkId carrier, const NodeSet& nodes);
    void take_receipt(const Senders& senders, const io::Receipt& receipt);
    /// Counts a packet of each. Leaves those senders from which the logic has not had it before. True if it has
    /// brought a payload that was missing.
    bool count(Senders& senders, const Packet& packet);

private:
    void write(LinkId carrier, const NodeSet& receivers, const Packet& packet);
    void dismiss(Session& session);
    void send_receipts(const Senders& sessions);

    Wires& wires_;
    Sessions& sessions_;
    const Tree& tree_;
    std::map<LinkId, NodeSet> carried_;
};

}  // namespace ductile::daemon
