#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "client/handles/handle_table.hpp"

namespace ductile::client {

/// The handles that the program holds: live ones of this epoch, and stale ones of all earlier epochs.
class Ledger {
public:
    /// Hold this around every other call.
    std::unique_lock<std::mutex> lock() {
        return is_shared_ ? std::unique_lock(mutex_) : std::unique_lock<std::mutex>();
    }
    /// Whether several threads may be in MPI at once.
    void set_shared(bool is_shared) { is_shared_ = is_shared; }

    /// MPI gives the same value more than once for groups, error handlers and finished requests.
    void add(Handle handle) { ++live_[handle]; }
    void remove(Handle handle);
    /// With how often each is held. Predefined and null handles are left out: they mean the same in every epoch.
    std::vector<HandleTable::Entry> live() const;
    void clear_live() { live_ = {}; }

    void retire(Handle handle, int epoch) { stale_[handle] = epoch; }
    /// MPI has given a new object this stale value, so the two can no longer be told apart.
    void revive(Handle handle);
    bool has_stale() const { return !stale_.empty(); }
    /// The epoch that a stale handle is from.
    std::optional<int> epoch_of_stale(Handle handle);
    std::vector<Handle> stale() const;

private:
    std::mutex mutex_;
    bool is_shared_ = true;
    HandleTable live_;
    HandleTable stale_;
};

Ledger& ledger();

}  // namespace ductile::client
