#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/loaded_objects.hpp"

namespace ductile::client {

/// Leads the MPI calls of the program and of its libraries through the interceptors, by rewriting their import slots.
/// Defining MPI_ functions instead would depend on the order of linking, and shut out profiling tools.
///
/// It covers the functions that create or free handles or move messages, and after `cover_all_functions` the rest.
class CallRedirection {
public:
    explicit CallRedirection(bool renews_mpi);

    /// While the program is outside its epochs.
    void cover_loaded_objects();
    void cover_all_functions();
    /// Within an epoch. A library that this finds is late: its MPI calls so far have gone unseen.
    void catch_up();
    /// The same from any thread, when `path` has just been opened. It and what it needs are in time.
    void cover_opened(std::string_view path);
    /// The names of the late ones since the last call.
    std::vector<std::string> take_late_libraries();

private:
    /// A slot that has been rewritten. It is no longer so if the object has been unloaded and loaded again.
    struct Mark {
        const void* place = nullptr;
        void* target = nullptr;
    };

    /// Objects are in time from `opened` on, in the order of loading.
    void cover_new_objects(bool is_in_time, std::optional<std::string_view> opened = {});
    bool is_covered(const LoadedObject& object) const;
    /// True if calls that must be watched have not been.
    bool cover(const LoadedObject& object);
    /// Null if the import is to stay as it is.
    void* stand_in_for(const LoadedObject& object, const Import& import, bool& is_watched);

    bool renews_mpi_;
    bool covers_all_ = false;
    std::mutex mutex_;
    std::map<std::string_view, size_t> indexes_;
    std::map<std::string, Mark> covered_;
    uint64_t loads_seen_ = 0;
    std::vector<std::string> late_;
};

/// The one of this process. Null without `ductile run`, and with DUCTILE_HANDLE_CHECKS=off.
CallRedirection* call_redirection();

}  // namespace ductile::client
