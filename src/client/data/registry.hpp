#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "client/data/object.hpp"

namespace ductile::client {

/// What a rank has, without the bytes.
struct Manifest {
    struct Entry {
        ArrayShape shape;
        layout::Cuts cuts;
        bool uses_allocator = false;
        bool is_constant = false;
        layout::Cuts next_cuts;  ///< For those who get the data in a later world than that which decided.
        DUCTILE_RECORD("entry", shape, cuts, uses_allocator, is_constant, next_cuts)
    };
    std::map<std::string, Entry> entries;
    /// Names that were tracked before the first epoch and untracked since. A newcomer still starts with them.
    std::vector<std::string> retired;
    DUCTILE_RECORD("manifest", entries, retired)
};

/// Runs `step`, and puts the name in front of its errors.
template <class Step>
auto concerning(const std::string& name, Step&& step) {
    try {
        return step();
    } catch (const InputError& error) {
        throw InputError('"' + name + "\": " + error.what());
    } catch (const std::exception& error) {
        throw Error('"' + name + "\": " + error.what());
    } catch (...) {
        throw Error('"' + name + "\": its callback threw something that is no std::exception");
    }
}

/// All that this rank tracks or holds.
class Registry {
public:
    struct Named {
        std::string name;
        Object* object = nullptr;
    };

    /// No rank before the first epoch and after this one has left.
    Place place() const { return place_; }
    void set_place(Place place) { place_ = place; }
    /// In a fresh one, see Object::start.
    void begin_epoch(Place place, bool is_fresh);

    void track(const std::string& name, const ArrayShape& shape, Binding binding);
    void untrack(const std::string& name);
    /// The object of that name, whatever its shape, or else a new one that is only held.
    Object& hold(const std::string& name, const ArrayShape& shape);
    /// Null for a name that is neither tracked nor held.
    Object* find(const std::string& name) const;
    /// Throws InputError for such a name.
    Object& at(const std::string& name) const;
    /// In the same order on all ranks that agree, partitions first.
    std::vector<Named> objects() const;

    Manifest manifest() const;
    std::vector<std::string> retired() const { return {retired_.begin(), retired_.end()}; }
    /// For a newcomer: makes room for all that the group has. What this rank tracks differently stays as it is.
    void expect(const Manifest& manifest);

private:
    std::unique_ptr<Object> make_object(const ArrayShape& shape) const;
    void require_unshared(const std::string& name, const ArrayShape& shape, const Binding& binding) const;
    void check_pointers(const std::string& name, const Binding& binding);
    bool is_in_use(const void* pointer) const;
    void note_pointers(const Binding& binding);
    /// The name of an array that follows `partition`, or an empty one.
    std::string follower_of(const std::string& partition) const;

    std::map<std::string, std::unique_ptr<Object>> objects_;
    std::set<std::string> early_;  ///< The names that were tracked before the first epoch.
    std::set<std::string> retired_;
    std::map<const void*, const void*> left_behind_;      ///< The contents of untracked objects, by their address.
    std::map<const void*, std::string> last_tracked_as_;  ///< By the address of the program's object.
    std::set<const void*> seen_pointers_;
    Place place_;
};

using Objects = std::vector<Registry::Named>;

/// Calls `step(object)` or `step(name, object)` for each, and puts the name in front of its errors.
template <class Step>
void for_each_object(const Objects& objects, Step step) {
    for (const Registry::Named& named : objects) {
        if constexpr (std::is_invocable_v<Step, Object&>) {
            concerning(named.name, [&] { step(*named.object); });
        } else {
            concerning(named.name, [&] { step(named.name, *named.object); });
        }
    }
}

}  // namespace ductile::client
