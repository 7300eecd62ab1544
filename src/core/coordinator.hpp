#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/duration.hpp"
#include "base/packet.hpp"
#include "core/state/action.hpp"
#include "core/state/settings.hpp"
#include "model/ids.hpp"

namespace ductile {
struct PoolState;
}

namespace ductile::core {

/// A pool's logic. Messages and the time go in, actions come out; it does no I/O and reads no clock.
/// A link is an agent's or a command's by its first message.
///
/// A message does only what follows from it directly. All else waits for the next `tick`, so that one review serves
/// any number of messages.
class Coordinator {
public:
    explicit Coordinator(PoolSettings settings);
    ~Coordinator();

    /// Comes first. Logs the pool's start and launches the agents of its first hosts.
    Actions start(Time now);
    /// Throws Error for a garbled or misplaced message, and has then changed nothing. The caller closes that link.
    Actions receive(LinkId from, const Packet& packet, Time now);
    /// The same for the merged answer of several nodes.
    Actions receive_merged(const NodeSet& from, const Packet& packet, Time now);
    /// Needed for every link that has delivered a message, unless a Disconnect named it.
    Actions link_closed(LinkId link, const std::string& cause, Time now);
    /// To be called at `next_deadline` or soon after. Any call may change that, also to the present.
    Actions tick(Time now);
    std::optional<Time> next_deadline() const;

    const PoolState& state() const;

    /// All that it knows but its settings, at any moment.
    std::string checkpoint() const;
    /// In place of `start`: it then acts as the one would have that gave the checkpoint. Throws Error.
    void restore(std::string_view checkpoint);

private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
};

}  // namespace ductile::core
