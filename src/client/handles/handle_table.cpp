#include "client/handles/handle_table.hpp"

#include <utility>

namespace ductile::client {

size_t HandleTable::home_of(Handle handle) const {
    constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return (handle.value * golden_ratio >> 32) & mask_;
}

size_t HandleTable::slot_of(Handle handle) const {
    size_t slot = home_of(handle);
    while (slots_[slot].is_used && slots_[slot].handle != handle) slot = next(slot);
    return slot;
}

HandleTable::Entry* HandleTable::find(Handle handle) {
    Entry& entry = slots_[slot_of(handle)];
    return entry.is_used ? &entry : nullptr;
}

HandleTable::Entry& HandleTable::operator[](Handle handle) {
    if (2 * size_ > mask_) grow();
    Entry& entry = slots_[slot_of(handle)];
    if (!entry.is_used) {
        entry = {handle, 0, true};
        ++size_;
    }
    return entry;
}

void HandleTable::grow() {
    mask_ = 2 * mask_ + 1;
    for (const Entry& entry : std::exchange(slots_, std::vector<Entry>(mask_ + 1))) {
        if (entry.is_used) slots_[slot_of(entry.handle)] = entry;
    }
}

void HandleTable::count_down(Handle handle) {
    const size_t slot = slot_of(handle);
    if (slots_[slot].is_used && --slots_[slot].number == 0) vacate(slot);
}

void HandleTable::vacate(size_t slot) {
    if (!slots_[slot].is_used) return;
    slots_[slot].is_used = false;
    --size_;
    // A search stops at the first free slot, so the entries behind the new gap have to be placed again.
    for (slot = next(slot); slots_[slot].is_used; slot = next(slot)) {
        const Entry entry = std::exchange(slots_[slot], {});
        slots_[slot_of(entry.handle)] = entry;
    }
}

std::vector<HandleTable::Entry> HandleTable::entries() const {
    std::vector<Entry> used = slots_;
    std::erase_if(used, [](const Entry& entry) { return !entry.is_used; });
    return used;
}

}  // namespace ductile::client
