#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "client/handles/handle_table.hpp"
#include "client/handles/lazy_keyvals.hpp"

namespace ductile::client {

/// Such a handle, like a null one, has its value in every world.
bool is_predefined(Handle handle);

/// In place of an epoch, for the intercommunicator of a coupling. It is stale until the next exchange.
constexpr int between_exchanges = -1;

/// The handles that the program holds: live ones of this epoch, and stale ones of all earlier epochs.
class HandleRegistry {
public:
    /// Recursive, because MPI may run a callback of the program's while its requests are examined.
    using Lock = std::unique_lock<std::recursive_mutex>;
    /// Hold this around every other call.
    Lock lock() { return is_shared_ ? Lock(mutex_) : Lock(); }
    /// Whether several threads may be in MPI at once.
    void set_shared(bool is_shared) { is_shared_ = is_shared; }

    /// MPI gives the same value more than once for groups, error handlers and finished requests.
    void add(Handle handle, const Operation& operation) {
        HandleTable::Entry& entry = live_[handle];
        ++entry.number;
        entry.operation = operation;
    }
    void remove(Handle handle) { live_.count_down(handle); }
    /// Null unless the handle is live. Valid until the registry changes.
    Operation* operation_of(Handle handle);
    /// With how often each is held. Predefined and null handles are left out: they mean the same in every epoch.
    std::vector<HandleTable::Entry> live() const;
    void clear_live() { live_ = {}; }

    void retire(Handle handle, int epoch) { stale_[handle].number = epoch; }
    /// MPI has given a new object this stale value, so the two can no longer be told apart.
    void revive(Handle handle, bool means_the_same);
    bool has_stale() const { return !stale_.empty(); }
    /// The epoch that a stale handle is from.
    std::optional<int> epoch_of_stale(Handle handle);
    std::vector<Handle> stale() const;

    LazyKeyvals& lazy_keyvals() { return lazy_keyvals_; }

private:
    std::recursive_mutex mutex_;
    bool is_shared_ = true;
    HandleTable live_;
    HandleTable stale_;
    LazyKeyvals lazy_keyvals_;
};

inline HandleRegistry& handle_registry() {
    // Never destroyed, since exit handlers may still call MPI.
    static auto* const instance = new HandleRegistry;
    return *instance;
}

}  // namespace ductile::client
