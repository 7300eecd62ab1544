#include "client/handles/call_redirection.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "base/posix.hpp"
#include "client/elf/mpi_library.hpp"
#include "client/handles/interceptors.hpp"
#include "client/handles/traffic.hpp"
#include "client/handles/watched_call.hpp"
#include "client/session/agent_link.hpp"

namespace ductile::client {
namespace {

/// The address of a profiling tool's wrapper, or null. It must still be called, so its own call of the PMPI_ function
/// is watched instead.
void* wrapper_of(const char* symbol) {
    void* address = ::dlsym(RTLD_DEFAULT, symbol);
    if (address == nullptr || mpi_library().contains(address)) return nullptr;
    // An executable without PIE that takes a function's address has a stub under its name, but no definition.
    Dl_info info{};
    void* entry = nullptr;
    const bool is_defined = ::dladdr1(address, &info, &entry, RTLD_DL_SYMENT) != 0 && entry != nullptr &&
                            static_cast<ElfW(Sym)*>(entry)->st_shndx != SHN_UNDEF;
    return is_defined ? address : nullptr;
}

/// Whether the tool reaches MPI through an import. Some look the function up themselves.
bool imports_function(const void* wrapper, std::string_view symbol) {
    bool does = false;
    for (const LoadedObject& object : loaded_objects()) {
        if (!object.contains(wrapper)) continue;
        object.for_each_import([&](const Import& import) { does = does || import.symbol == symbol; });
    }
    return does;
}

bool is_always_watched(const WatchedFunction& function) {
    return function.effect.kind != Effect::Kind::none ||
           std::ranges::any_of(function.parameters,
                               [](const auto& parameter) { return parameter.role != HandleParameter::Role::used; });
}

void* pointer_at(const void* place) {
    void* pointer = nullptr;
    std::memcpy(static_cast<void*>(&pointer), place, sizeof pointer);
    return pointer;
}

}  // namespace

CallRedirection::CallRedirection(bool renews_mpi) : renews_mpi_(renews_mpi) {
    for (size_t index = 0; index < interceptors().size(); ++index) indexes_[interceptors()[index].name] = index;
}

void* CallRedirection::stand_in_for(const LoadedObject& object, const Import& import, bool& is_watched) {
    const bool is_own = object.contains(interceptors().data());
    if (std::strcmp(import.symbol, "dlsym") == 0) {
        return import.kind == Import::Kind::slot && !is_own ? watched_dlsym() : nullptr;
    }
    const bool is_profiled = import.symbol[0] == 'P';
    constexpr std::string_view prefix = "MPI_";
    const char* name = import.symbol + (is_profiled ? 1 : 0);
    if (std::strncmp(name, prefix.data(), prefix.size()) != 0) return nullptr;

    void* stand_in = renews_mpi_ && !is_own ? lasting_memory_function(name + prefix.size()) : nullptr;
    if (const auto found = indexes_.find(name + prefix.size()); stand_in == nullptr && found != indexes_.end()) {
        const Interceptor& interceptor = interceptors()[found->second];
        WatchedFunction& function = watched_functions()[found->second];
        if (function.target == nullptr) {
            function = {mpi_internal((std::string("P") + name).c_str()),
                        handle_parameters(interceptor.name, interceptor.parameters), effect_of(interceptor.name)};
        }
        // libductile's own calls go straight to MPI. Through a tool's wrapper, they would count as the program's.
        if (is_own || function.target == nullptr) return function.target;
        is_watched = is_always_watched(function);
        if (is_watched || covers_all_) stand_in = interceptor.address;
    }
    void* present = pointer_at(import.place.data());
    if (stand_in == nullptr || present == stand_in) return stand_in;
    // The program may have put something else into a pointer of its own.
    const bool is_mpis = import.kind == Import::Kind::slot || present == ::dlsym(RTLD_DEFAULT, import.symbol);
    const void* wrapper = is_profiled ? nullptr : wrapper_of(name);
    if (wrapper != nullptr && is_watched && !imports_function(wrapper, std::string("P") + name)) {
        traffic.note_bypass(effect_of(name + prefix.size()));
    }
    return is_mpis && wrapper == nullptr ? stand_in : nullptr;
}

bool CallRedirection::is_covered(const LoadedObject& object) const {
    const auto known = covered_.find(object.path());
    if (known == covered_.end()) return false;
    const Mark& mark = known->second;
    return mark.place == nullptr || (object.contains(mark.place) && pointer_at(mark.place) == mark.target);
}

bool CallRedirection::cover(const LoadedObject& object) {
    const auto known = covered_.find(object.path());
    if (known != covered_.end() && known->second.place == nullptr) return false;
    // This waits for a thread that is still loading the object, and keeps any from unloading it.
    const std::unique_ptr<void, int (*)(void*)> hold(
        ::dlopen(object.path().empty() ? nullptr : object.path().c_str(), RTLD_LAZY | RTLD_NOLOAD), ::dlclose);
    if (!hold || is_covered(object)) return false;

    Mark& mark = covered_[object.path()] = {};
    bool was_unwatched = false;
    object.for_each_import([&](const Import& import) {
        bool is_watched = false;
        void* stand_in = stand_in_for(object, import, is_watched);
        if (stand_in == nullptr) return;
        mark = {import.place.data(), stand_in};
        if (pointer_at(mark.place) == stand_in) return;
        object.redirect(import, stand_in);
        was_unwatched = was_unwatched || is_watched;
    });
    return was_unwatched;
}

void CallRedirection::cover_new_objects(bool is_in_time, std::optional<std::string_view> opened) {
    const uint64_t loads = count_loads();
    if (std::exchange(loads_seen_, loads) == loads) return;
    for (const LoadedObject& object : loaded_objects()) {
        // One that has been there all along says nothing about those that came after it.
        if (object.path() == opened) is_in_time = is_in_time || !is_covered(object);
        const MpiPart part = mpi_part(object);
        if (part == MpiPart::core || part == MpiPart::plugin || !cover(object) || is_in_time) continue;
        late_.emplace_back(object.file_name());
        traffic.lose_count();
    }
}

void CallRedirection::cover_loaded_objects() {
    const std::scoped_lock lock(mutex_);
    cover_new_objects(true);
}

void CallRedirection::cover_all_functions() {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(covers_all_, true)) return;
    covered_.clear();
    loads_seen_ = 0;
    cover_new_objects(true);
}

void CallRedirection::catch_up() {
    const std::scoped_lock lock(mutex_);
    cover_new_objects(false);
}

void CallRedirection::cover_opened(std::string_view path) {
    // A thread in dlsym must not wait, as it may hold the dynamic linker's lock.
    if (const std::unique_lock lock(mutex_, std::try_to_lock); lock) cover_new_objects(false, path);
}

std::vector<std::string> CallRedirection::take_late_libraries() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(late_, {});
}

CallRedirection* call_redirection() {
    // Never destroyed, since exit handlers may still call MPI.
    static auto* const instance = []() -> CallRedirection* {
        AgentLink* agent = AgentLink::current();
        if (agent == nullptr || variable("DUCTILE_HANDLE_CHECKS") == "off") return nullptr;
        return new CallRedirection(!agent->welcome().hands_over);
    }();
    return instance;
}

}  // namespace ductile::client
