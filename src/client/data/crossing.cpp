#include "client/data/crossing.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/binary.hpp"
#include "base/memory.hpp"

namespace ductile::client {
namespace {

std::string tracks(const std::string& who, const std::string& name, const Manifest& manifest) {
    const auto found = manifest.entries.find(name);
    if (found == manifest.entries.end()) return who + " does not track \"" + name + '"';
    return who + " tracks \"" + name + "\" as " + found->second.shape.describe();
}

/// Empty where there is none.
std::string difference(const MoveGroup& crew, const Manifest& own, const Manifest& roots) {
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

void inspect(const Objects& objects, const MoveGroup& crew, Task task) {
    for_each_object(objects, [&](Object& object) { object.check(crew.before().place); });
    if (task != Task::carry) for_each_object(objects, [&](Object& object) { object.ask(crew); });
    if (task == Task::route) for_each_object(objects, [&](Object& object) { object.sort(crew.after().place.size); });
}

}  // namespace

Objects all_objects(const Registry& registry) { return registry.objects(); }

Objects rebalanced_objects(const Registry& registry) {
    Objects objects = registry.objects();
    std::erase_if(objects, [](const Registry::Named& named) { return !named.object->is_rebalanced(); });
    return objects;
}

std::string agree_on_data(Registry& registry, const MoveGroup& crew, Task task, Objects (*chosen)(const Registry&)) {
    std::string encoded;
    if (crew.is_root()) binary::write(encoded, registry.manifest());
    crew.broadcast(encoded);
    std::string_view rest = encoded;
    const auto roots = binary::read<Manifest>(rest);
    std::string complaint;
    try {
        if (crew.is_newcomer()) registry.expect(roots);
        complaint = difference(crew, registry.manifest(), roots);
        if (complaint.empty() && !crew.is_newcomer()) inspect(chosen(registry), crew, task);
    } catch (const Error& error) {
        complaint = crew.own_name() + " cannot move " + error.what();
    }
    return crew.first_complaint(complaint);
}

void decide_boundaries(const Objects& objects, const MoveGroup& crew) {
    for_each_object(objects, [&](Object& object) { object.decide(crew); });
}

void pack_all(const Objects& objects, Place next) {
    for_each_object(objects, [next](Object& object) { object.pack(next); });
}

void carry(Registry& registry, MoveGroup& crew, const Objects& objects) {
    Footprint footprint;
    for_each_object(objects, [&](Object& object) { footprint = std::move(footprint).then(object.survey(crew)); });
    if (!objects.empty()) {
        const std::string complaint = crew.first_complaint(lack_of_memory(crew, footprint.peak));
        if (!complaint.empty()) throw Error(complaint);
    }
    for_each_object(objects, [&](Object& object) { object.transfer(crew); });
    registry.set_place(crew.after().place);
    for_each_object(objects, [&](Object& object) { object.report(crew.after().place); });
}

void unpack_all(const Objects& objects) {
    for_each_object(objects, [](Object& object) { object.unpack(); });
}

void move_objects(Registry& registry, MoveGroup& crew, const Objects& objects) {
    decide_boundaries(objects, crew);
    if (!crew.is_newcomer()) pack_all(objects, crew.after().place);
    carry(registry, crew, objects);
    unpack_all(objects);
}

void place_anew(Registry& registry, MoveGroup& crew, const std::string& name) {
    Objects objects = registry.objects();
    std::erase_if(objects, [&](const Registry::Named& named) {
        return named.name != name && named.object->shape().follows() != name;
    });
    inspect(objects, crew, Task::route);
    Object& object = registry.at(name);
    if (object.shape().layout != Layout::packed) return move_objects(registry, crew, objects);
    object.set_outgoing(object.advise(crew.before().place, crew.after().place.size).outgoing);
    carry(registry, crew, objects);
    unpack_all(objects);
}

std::string lack_of_memory(const MoveGroup& crew, int64_t needed) {
    if (needed < negligible_bytes) return {};
    const Headroom own = process_headroom(::getpid());
    const Headroom node = node_headroom();
    const Headroom& headroom = own.bytes < node.bytes ? own : node;
    if (needed <= headroom.bytes) return {};
    return crew.own_name() + " needs " + format_bytes(needed) + " more for its share of the tracked data, but " +
           headroom.limit + " leaves " + format_bytes(headroom.bytes) + "; no data has moved; use more ranks or memory";
}

}  // namespace ductile::client
