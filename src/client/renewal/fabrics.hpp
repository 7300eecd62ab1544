#pragma once

#include <optional>

#include "client/renewal/environment.hpp"

namespace ductile::client {

/// One of Open MPI's parameters that is a text, from whichever file or variable set it. Nothing if it is not in use.
std::optional<std::string> open_mpi_setting(const std::string& name);

/// Spares Open MPI from probing, in every world, for the fabrics that this node does not have. That is most of its
/// MPI_Init.
///
/// Each process learns from an unrestricted MPI_Init of its own, so a new node still brings its own transports. The
/// user's choice of components is only ever narrowed, and when it changes the process learns again.
class FabricMemory {
public:
    /// Call these around MPI_Init, with the world's launch variables in place.
    void before_init();
    void after_init();

private:
    Variables users_choice_;
    std::optional<Variables> narrowed_;
};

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
