#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "client/loaded_objects.hpp"

namespace ductile::client {

/// Leads the MPI calls of the program and of its libraries through the interceptors, by rewriting their import slots.
/// Defining MPI_ functions instead would depend on the order of linking, and shut out profiling tools.
class CallRedirection {
public:
    CallRedirection();

    /// Covers the functions that create or free handles, and after `cover_all_functions` the rest. Gives the names
    /// of the objects in which a function of the first sort was not yet covered.
    std::vector<std::string> cover_loaded_objects();
    void cover_all_functions();

private:
    enum class Outcome { nothing_to_watch, unchanged, newly_tracked };
    Outcome cover(const LoadedObject& object, const Import& import);

    std::map<std::string_view, size_t> indexes_;
    std::set<std::string> objects_to_skip_;
    bool covers_all_ = false;
};

}  // namespace ductile::client
