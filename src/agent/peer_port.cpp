#include "agent/peer_port.hpp"

#include <algorithm>

#include "io/pool_folder.hpp"

namespace ductile::agent {

std::string peer_listening_address(const AgentOptions& options) {
    const io::Contact pool = options.pool_folder.empty() ? io::Contact{.addresses = options.addresses}
                                                         : io::PoolFolder::at(options.pool_folder).contact();
    const auto is_loopback = [](const std::string& address) {
        return address.starts_with("127.") || address.starts_with("[::1]:") || address.starts_with("localhost:");
    };
    if (std::ranges::all_of(pool.addresses, is_loopback)) return "127.0.0.1";
    const bool shares_its_host = !pool.socket.empty();
    if (shares_its_host && pool.addresses.size() == 1) return pool.addresses[0].substr(0, pool.addresses[0].rfind(':'));
    return "*";
}

}  // namespace ductile::agent
