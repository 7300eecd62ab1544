#pragma once

#include "client/data/crew.hpp"
#include "client/data/registry.hpp"

namespace ductile::client {

enum class Scope {
    everything,
    rebalance,
    settled,  ///< Successors with the ranks of their predecessors: only parcels can be in the wrong place.
};

/// Collective. Checks that all members track the same as old rank 0, and that their objects and callbacks are sound.
/// If not, all throw the same InputError, and the data is as it was.
void agree_on_data(Registry& registry, const Crew& crew, Scope scope);

/// Collective, after `agree_on_data`. Moves one buffer at a time, to bound the memory that it takes. An error may
/// leave others waiting.
void move_agreed_data(Registry& registry, Crew& crew, Scope scope);

/// Collective. Rebalances one name, and the arrays that follow it, without a look at any other.
void place_anew(Registry& registry, Crew& crew, const std::string& name);

/// Local. Packed data comes last, so that its callbacks find everything else in place.
void deliver_all(const std::vector<Registry::Named>& objects, Place place);
/// Why this rank cannot have that many more bytes; empty if it can.
std::string lack_of_memory(const Crew& crew, int64_t needed);

}  // namespace ductile::client
