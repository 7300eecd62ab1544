#pragma once

#include <vector>

#include "base/packet.hpp"
#include "model/ids.hpp"

namespace ductile::core {

/// A packet for some connections, or for `shell_link` or `log_link`.
struct Action {
    std::vector<LinkId> to;
    Packet packet;
};
/// To be carried out in order.
using Actions = std::vector<Action>;

}  // namespace ductile::core
