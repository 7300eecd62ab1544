#include "client/data/crossing.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/binary.hpp"
#include "base/memory.hpp"

namespace ductile::client {
namespace {

/// Less than this is taken for granted, which keeps reading /proc out of small crossings.
constexpr int64_t negligible_bytes = int64_t{8} << 20;

std::vector<Registry::Named> objects_in(const Registry& registry, Scope scope) {
    std::vector<Registry::Named> objects = registry.objects();
    std::erase_if(objects, [scope](const Registry::Named& named) {
        const Object& object = *named.object;
        if (scope == Scope::settled) return object.is_rebalanced() && object.shape().layout != Layout::packed;
        return scope == Scope::rebalance && !object.is_rebalanced();
    });
    return objects;
}

std::string tracks(const std::string& who, const std::string& name, const Manifest& manifest) {
    const auto found = manifest.entries.find(name);
    if (found == manifest.entries.end()) return who + " does not track \"" + name + '"';
    return who + " tracks \"" + name + "\" as " + found->second.shape.describe();
}

/// Empty where there is none.
std::string difference(const Crew& crew, const Manifest& own, const Manifest& roots) {
    for (const auto& [one, other] : {std::pair(&roots, &own), std::pair(&own, &roots)}) {
        for (const auto& [name, entry] : one->entries) {
            const auto match = other->entries.find(name);
            if (match == other->entries.end() || match->second.shape != entry.shape) {
                return tracks(crew.own_name(), name, own) + ", but " + tracks(crew.root_name(), name, roots) +
                       "; all ranks of a group must track the same names and sizes";
            }
            const auto [theirs, ours] = std::ranges::mismatch(entry.cuts, match->second.cuts);
            if (theirs != entry.cuts.end() && ours != match->second.cuts.end()) {
                return crew.own_name() + " has a boundary of \"" + name + "\" at item " + std::to_string(*ours) +
                       ", but " + crew.root_name() + " has it at " + std::to_string(*theirs) +
                       "; the callback must give the same answers on all ranks";
            }
        }
    }
    return {};
}

void inspect(const std::vector<Registry::Named>& objects, const Crew& crew) {
    for (const Registry::Named& named : objects)
        concerning(named.name, [&] { named.object->check(crew.before().place); });
    for (const Registry::Named& named : objects) concerning(named.name, [&] { named.object->prepare(crew); });
}

std::string complaint_of(Registry& registry, const Crew& crew, const Manifest& roots, Scope scope) {
    try {
        if (crew.is_newcomer()) registry.expect(roots);
        if (std::string text = difference(crew, registry.manifest(), roots); !text.empty()) return text;
        if (!crew.is_newcomer()) inspect(objects_in(registry, scope), crew);
        return {};
    } catch (const Error& error) {
        return crew.own_name() + " cannot move " + error.what();
    }
}

void move_objects(Registry& registry, Crew& crew, const std::vector<Registry::Named>& objects) {
    Footprint footprint;
    for (const Registry::Named& named : objects) {
        footprint = footprint.then(concerning(named.name, [&] { return named.object->survey(crew); }));
    }
    if (!objects.empty()) {
        const std::string complaint = crew.first_complaint(lack_of_memory(crew, footprint.peak));
        if (!complaint.empty()) throw Error(complaint);
    }
    for (const Registry::Named& named : objects) {
        concerning(named.name, [&] { named.object->transfer(crew); });
        if (named.object->is_constant()) named.object->mark_constant();
    }
    registry.set_place(crew.after().place);
    deliver_all(objects, crew.after().place);
}

}  // namespace

void agree_on_data(Registry& registry, const Crew& crew, Scope scope) {
    std::string encoded;
    if (crew.is_root()) binary::write(encoded, registry.manifest());
    crew.broadcast(encoded);
    std::string_view rest = encoded;
    const auto roots = binary::read<Manifest>(rest);
    const std::string complaint = crew.first_complaint(complaint_of(registry, crew, roots, scope));
    if (!complaint.empty()) throw InputError(complaint);
}

void move_agreed_data(Registry& registry, Crew& crew, Scope scope) {
    move_objects(registry, crew, objects_in(registry, scope));
}

void place_anew(Registry& registry, Crew& crew, const std::string& name) {
    std::vector<Registry::Named> objects = registry.objects();
    std::erase_if(objects, [&](const Registry::Named& named) {
        return named.name != name && named.object->shape().partition != name;
    });
    inspect(objects, crew);
    move_objects(registry, crew, objects);
}

void deliver_all(const std::vector<Registry::Named>& objects, Place place) {
    for (const bool packed : {false, true}) {
        for (const Registry::Named& named : objects) {
            if ((named.object->shape().layout == Layout::packed) != packed) continue;
            concerning(named.name, [&] { named.object->deliver(place); });
        }
    }
}

std::string lack_of_memory(const Crew& crew, int64_t needed) {
    if (needed < negligible_bytes) return {};
    const Headroom own = process_headroom(::getpid());
    const Headroom node = node_headroom();
    const Headroom& headroom = own.bytes < node.bytes ? own : node;
    if (needed <= headroom.bytes) return {};
    return crew.own_name() + " needs " + format_bytes(needed) + " more for its share of the tracked data, but " +
           headroom.limit + " leaves " + format_bytes(headroom.bytes) + "; no data has moved; use more ranks or memory";
}

}  // namespace ductile::client
