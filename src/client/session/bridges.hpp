#pragma once

namespace ductile::client {

/// Keeps Open MPI's TCP transport off bridges that lead only to this host's own containers or virtual machines. Lives
/// around MPI_Init.
///
/// Open MPI spreads messages over all interfaces. Such a bridge has the same address on every host, so a rank that
/// dials its peer there reaches its own host, and waits for ever. Any choice of interfaces by the user or the site
/// stays as it is.
class BridgeExclusion {
public:
    BridgeExclusion();
    BridgeExclusion(const BridgeExclusion&) = delete;
    BridgeExclusion& operator=(const BridgeExclusion&) = delete;
    ~BridgeExclusion();

private:
    int (*close_settings_)() = nullptr;
    bool excludes_ = false;
};

}  // namespace ductile::client
