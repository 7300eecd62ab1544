#pragma once

// From agent to agent, about the addresses that the nodes of a large world keep to themselves. Any of these may be lost
// or repeated. See agent/mpi/address_book.hpp.

#include <string>

#include "base/record.hpp"
#include "model/ids.hpp"

namespace ductile {

/// All that one node's ranks have left before the first `fences` fences of their world.
struct NodeAddresses {
    NodeId node = 0;
    int fences = 0;
    std::string data;
    DUCTILE_RECORD("node_addresses", node, fences, data)
};

/// -> AddressesGiven or AddressesGone.
struct AddressesWanted {
    JobId job = 0;
    std::string world;
    NodeId asker = 0;
    DUCTILE_RECORD("addresses_wanted", job, world, asker)
};

struct AddressesGiven {
    JobId job = 0;
    std::string world;
    NodeAddresses addresses;
    DUCTILE_RECORD("addresses_given", job, world, addresses)
};

/// That node has forgotten the world.
struct AddressesGone {
    JobId job = 0;
    std::string world;
    NodeId node = 0;
    DUCTILE_RECORD("addresses_gone", job, world, node)
};

/// Calls on a node to give its NodeAddresses to a fence among the world's agents, and to pass the call on.
struct AddressesCollected {
    JobId job = 0;
    std::string world;
    int fences = 0;  ///< That the first caller had passed. There is one collection for each number.
    DUCTILE_RECORD("addresses_collected", job, world, fences)
};

}  // namespace ductile
