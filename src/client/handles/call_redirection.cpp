#include "client/handles/call_redirection.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "client/handles/interceptors.hpp"
#include "client/handles/watched_call.hpp"
#include "client/mpi_library.hpp"

namespace ductile::client {
namespace {

/// A profiling tool's wrapper must still be called. Its own call of the PMPI_ function is watched instead.
bool is_wrapped_by_tool(const char* symbol) {
    void* address = ::dlsym(RTLD_DEFAULT, symbol);
    if (address == nullptr || mpi_library().contains(address)) return false;
    // An executable without PIE that takes a function's address has a stub under its name, but no definition.
    Dl_info info{};
    void* entry = nullptr;
    return ::dladdr1(address, &info, &entry, RTLD_DL_SYMENT) != 0 && entry != nullptr &&
           static_cast<ElfW(Sym)*>(entry)->st_shndx != SHN_UNDEF;
}

bool changes_handles(const WatchedFunction& function) {
    return std::ranges::any_of(function.parameters,
                               [](const auto& parameter) { return parameter.role != HandleParameter::Role::used; });
}

}  // namespace

CallRedirection::CallRedirection() {
    for (size_t index = 0; index < interceptors().size(); ++index) indexes_[interceptors()[index].name] = index;
}

CallRedirection::Outcome CallRedirection::cover(const LoadedObject& object, const Import& import) {
    const bool is_profiled = import.symbol[0] == 'P';
    constexpr std::string_view prefix = "MPI_";
    const char* name = import.symbol + (is_profiled ? 1 : 0);
    if (std::strncmp(name, prefix.data(), prefix.size()) != 0) return Outcome::nothing_to_watch;
    const auto found = indexes_.find(name + prefix.size());
    if (found == indexes_.end()) return Outcome::nothing_to_watch;

    const Interceptor& interceptor = interceptors()[found->second];
    WatchedFunction& function = watched_functions()[found->second];
    if (function.target == nullptr) {
        function = {mpi_internal((std::string("P") + name).c_str()),
                    handle_parameters(interceptor.name, interceptor.parameters)};
    }
    if (object.contains(interceptors().data())) {
        // libductile's own calls go straight to MPI. Through a tool's wrapper, they would count as the program's.
        if (function.target != nullptr) object.redirect(import, function.target);
        return Outcome::nothing_to_watch;
    }
    void* present = nullptr;
    std::memcpy(&present, import.place.data(), sizeof present);
    const bool is_wanted = function.target != nullptr && (covers_all_ || changes_handles(function));
    // The program may have put something else into a pointer of its own.
    const bool is_mpis = import.kind == Import::Kind::slot || present == ::dlsym(RTLD_DEFAULT, import.symbol);
    if (!is_wanted || !is_mpis || present == interceptor.address || (!is_profiled && is_wrapped_by_tool(name))) {
        return Outcome::unchanged;
    }
    object.redirect(import, interceptor.address);
    return changes_handles(function) ? Outcome::newly_tracked : Outcome::unchanged;
}

std::vector<std::string> CallRedirection::cover_loaded_objects() {
    std::vector<std::string> newly_tracked;
    for (const LoadedObject& object : loaded_objects()) {
        const MpiPart part = mpi_part(object);
        if (part == MpiPart::core || part == MpiPart::plugin) continue;
        if (objects_to_skip_.contains(object.path())) continue;

        Outcome outcome = Outcome::nothing_to_watch;
        object.for_each_import([&](const Import& import) { outcome = std::max(outcome, cover(object, import)); });
        if (outcome == Outcome::nothing_to_watch) objects_to_skip_.insert(object.path());
        if (outcome == Outcome::newly_tracked) newly_tracked.emplace_back(object.file_name());
    }
    return newly_tracked;
}

void CallRedirection::cover_all_functions() {
    if (!std::exchange(covers_all_, true)) cover_loaded_objects();
}

}  // namespace ductile::client
