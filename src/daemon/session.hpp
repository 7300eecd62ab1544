#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>

#include "base/packet.hpp"

namespace ductile::daemon {

/// The coordinator's end of a session (io/session_messages.hpp).
///
/// The text of a job's output goes neither to the logic nor into the journal. Its sender keeps it instead, since it is
/// not confirmed until its receiver has it, and sends it again to a successor.
struct Session {
    struct Outgoing {
        Packet packet;
        bool lacks_text = false;  ///< A successor has it from the journal.
    };
    /// A packet of this session that has been passed on to another.
    struct Relayed {
        uint64_t number = 0;
        uint64_t bytes_before = 0;
        std::weak_ptr<Outgoing> outgoing;
    };

    std::string token;
    bool is_agent = false;
    bool is_closing = false;  ///< The logic has said its last.
    uint64_t received = 0;
    uint64_t confirmed = 0;
    std::deque<std::shared_ptr<Outgoing>> unconfirmed;
    std::deque<Relayed> relayed;
    uint64_t relayed_bytes = 0;

    void confirm(uint64_t count);
    /// How many of its packets the other side need not keep.
    uint64_t confirmable();
    /// The output that it must keep for that reason.
    uint64_t withheld_bytes();
    /// Takes a packet that is sent again. False if nobody was waiting for it.
    bool refill(uint64_t number, const Packet& packet);
    bool awaits_text() const;
    /// For when the other side is gone, with whatever it has not sent again.
    void give_up_text();
};

}  // namespace ductile::daemon
