#include "client/open_streams.hpp"

#include <mutex>
#include <set>
#include <string>

#include "base/loaded_objects.hpp"
#include "client/streams/runtimes.hpp"

namespace ductile::client {
namespace {

/// A flush also comes on the way to reporting an error, which a second one must not hide.
template <class Action>
void try_to(Action action) noexcept {
    try {
        action();
    } catch (...) {  // NOLINT(bugprone-empty-catch)
    }
}

void watch_new_objects() {
    static std::mutex mutex;
    static auto& watched = *new std::set<std::string>;  // Exit handlers may flush.
    const std::lock_guard lock(mutex);
    for (const LoadedObject& object : loaded_objects()) {
        if (!watched.insert(object.path()).second) continue;
        watch_cpp_streams(object);
        watch_fortran_units(object);
    }
}

/// Programs open their files and read their input before they call ductile_init.
[[gnu::constructor]] void watch_streams_from_the_start() { watch_streams(); }

}  // namespace

void flush_open_streams() noexcept {
    watch_streams();
    // From the top down: a binding's streams and those of C++ may write into C's.
    try_to(flush_binding_streams);
    try_to(flush_fortran_units);
    try_to(flush_cpp_streams);
    flush_c_streams();
}

void watch_streams() noexcept { try_to(watch_new_objects); }

}  // namespace ductile::client
