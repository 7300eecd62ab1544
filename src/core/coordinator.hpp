#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/duration.hpp"
#include "base/packet.hpp"
#include "core/settings.hpp"
#include "model/ids.hpp"

namespace ductile {
struct PoolState;
}

namespace ductile::core {

/// A packet for some connections, or for `shell_link` or `log_link`.
struct Action {
    std::vector<LinkId> to;
    Packet packet;
};
/// To be carried out in order.
using Actions = std::vector<Action>;

/// A pool's logic. Messages and the time go in, actions come out; it does no I/O and reads no clock.
/// A link is an agent's or a command's by its first message.
class Coordinator {
public:
    explicit Coordinator(PoolSettings settings);
    ~Coordinator();

    /// Comes first. Logs the pool's start and launches the agents of its first hosts.
    Actions start(Time now);
    /// Throws Error for a garbled or misplaced message, and has then changed nothing. The caller closes that link.
    Actions receive(LinkId from, const Packet& packet, Time now);
    /// Needed for every link that has delivered a message, unless a Disconnect named it.
    Actions link_closed(LinkId link, const std::string& cause, Time now);
    /// To be called at `next_deadline`, which any call may change.
    Actions tick(Time now);
    std::optional<Time> next_deadline() const;

    const PoolState& state() const;

    /// All that it knows but its settings. Nothing while something short-lived is under way that cannot be kept.
    std::optional<std::string> checkpoint() const;
    /// In place of `start`: it then acts as the one would have that gave the checkpoint. Throws Error.
    void restore(std::string_view checkpoint);

private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
};

}  // namespace ductile::core
