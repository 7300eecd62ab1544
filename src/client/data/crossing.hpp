#pragma once

#include "client/data/move_group.hpp"
#include "client/data/registry.hpp"
#include "client/data/tracked_data.hpp"

namespace ductile::client {

/// How far a process has to do with the program's callbacks.
enum class Task {
    forecast,  ///< It asks them, and changes nothing.
    route,     ///< It has computed on the data, and is about to send it.
    carry,     ///< The routes have come with the data.
};

/// Collective. Checks that all members track the same as old rank 0, and that `chosen` and their callbacks are sound.
/// Gives all the same complaint, or none. The data is as it was, but for the order of items with an owner.
std::string agree_on_data(Registry& registry, const MoveGroup& crew, Task task, Objects (*chosen)(const Registry&));
Objects all_objects(const Registry& registry);
Objects rebalanced_objects(const Registry& registry);

// The steps that follow the agreement. An error in them may leave others waiting.

/// Collective.
void decide_boundaries(const Objects& objects, const MoveGroup& crew);
/// Local, on old ranks. `next` has no rank where this process keeps nothing.
void pack_all(const Objects& objects, Place next);
/// Collective. Moves one buffer at a time, to bound the memory that it takes. Parcels stay packed.
void carry(Registry& registry, MoveGroup& crew, const Objects& objects);
/// Local. It comes last, so that the callbacks find everything else in place.
void unpack_all(const Objects& objects);
/// All of these, for processes that have computed or will.
void move_objects(Registry& registry, MoveGroup& crew, const Objects& objects);

/// Collective. Rebalances one restored name, and the arrays that follow it, without a look at any other.
void place_anew(Registry& registry, MoveGroup& crew, const std::string& name);

/// Less than this is taken for granted, which keeps reading /proc out of small crossings.
constexpr int64_t negligible_bytes = int64_t{8} << 20;
/// Why this rank cannot have that many more bytes; empty if it can.
std::string lack_of_memory(const MoveGroup& crew, int64_t needed);

/// See export_data and import_data.
DataImage export_image(Registry& registry);
void import_image(Registry& registry, DataImage image);

}  // namespace ductile::client
