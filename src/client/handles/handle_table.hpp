#pragma once

#include <vector>

#include "client/handles/handle.hpp"

namespace ductile::client {

/// A number for each of some handles. Every MPI_Isend and MPI_Wait changes one, so it allocates only to grow.
class HandleTable {
public:
    struct Entry {
        Handle handle;
        int number = 0;
        bool is_used = false;
        Operation operation;
    };

    bool empty() const { return size_ == 0; }
    /// Null if it is absent. Valid until the table changes.
    Entry* find(Handle handle);
    /// Adds it with 0 if it is absent.
    Entry& operator[](Handle handle);
    void erase(Handle handle) { vacate(slot_of(handle)); }
    /// Takes 1 from its number, and erases it at 0.
    void count_down(Handle handle);
    std::vector<Entry> entries() const;

private:
    size_t home_of(Handle handle) const;
    size_t next(size_t slot) const { return (slot + 1) & mask_; }
    /// Where it is, or else the free slot where it belongs.
    size_t slot_of(Handle handle) const;
    void vacate(size_t slot);
    void grow();

    std::vector<Entry> slots_ = std::vector<Entry>(64);  ///< A power of two, at most half full.
    size_t mask_ = slots_.size() - 1;
    size_t size_ = 0;
};

}  // namespace ductile::client
