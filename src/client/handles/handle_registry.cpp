#include "client/handles/handle_registry.hpp"

#include <algorithm>

#include "base/loaded_objects.hpp"
#include "client/session/agent_link.hpp"

namespace ductile::client {
namespace {

bool is_predefined(Handle handle, const std::vector<LoadedObject>& objects) {
    if (handle.kind == HandleKind::keyval) return false;
    if (handle.is_address()) {
        const auto* address = from_word<const void*>(handle.value);
        return address == nullptr || std::ranges::any_of(objects, [&](const auto& in) { return in.contains(address); });
    }
    // MPICH sets the top bit for what it allocates, which includes these few.
    const std::array pairs{MPI_FLOAT_INT, MPI_DOUBLE_INT, MPI_LONG_INT, MPI_SHORT_INT, MPI_LONG_DOUBLE_INT};
    return from_word<int>(handle.value) >= 0 ||
           std::ranges::any_of(pairs, [handle](MPI_Datatype pair) { return to_word(pair) == handle.value; });
}

}  // namespace

Operation* HandleRegistry::operation_of(Handle handle) {
    HandleTable::Entry* held = live_.find(handle);
    return held == nullptr ? nullptr : &held->operation;
}

std::vector<HandleTable::Entry> HandleRegistry::live() const {
    std::vector<HandleTable::Entry> entries = live_.entries();
    if (entries.empty()) return entries;
    const std::vector<LoadedObject> objects = loaded_objects();
    std::erase_if(entries, [&objects](const auto& entry) { return is_predefined(entry.handle, objects); });
    return entries;
}

void HandleRegistry::revive(Handle handle) {
    stale_.erase(handle);
    const std::string noun(facts_of(handle.kind).noun);
    warn("reused " + noun, "MPI has given a new " + noun +
                               " the handle of one from an earlier epoch, so a use of the " +
                               "old one would go unnoticed; free every " + noun + " before its epoch ends");
}

std::optional<int> HandleRegistry::epoch_of_stale(Handle handle) {
    const HandleTable::Entry* entry = stale_.find(handle);
    return entry == nullptr ? std::nullopt : std::optional(entry->number);
}

std::vector<Handle> HandleRegistry::stale() const {
    std::vector<Handle> handles;
    for (const auto& entry : stale_.entries()) handles.push_back(entry.handle);
    return handles;
}

}  // namespace ductile::client
