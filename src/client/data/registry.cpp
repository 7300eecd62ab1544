#include "client/data/registry.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "client/data/heap.hpp"
#include "client/data/layouts.hpp"
#include "client/saved/saved.hpp"
#include "client/session/agent_link.hpp"

namespace ductile::client {

void Registry::begin_epoch(Place place, bool is_fresh) {
    place_ = place;
    seen_pointers_.clear();
    for (const Named& named : objects()) {
        if (is_fresh) {
            concerning(named.name, [&] { named.object->start(place_); });
            named.object->report(place_);
        }
        note_pointers(named.object->binding());
    }
}

void Registry::track(const std::string& name, const ArrayShape& shape, Binding binding) {
    shape.validate();
    require_unshared(name, shape, binding);
    const bool has_place = place_.rank != layout::no_rank;
    auto found = objects_.find(name);
    if (found == objects_.end()) {
        std::unique_ptr<Object> object = make_object(shape);
        object->bind_fresh(std::move(binding));
        check_pointers(name, object->binding());
        if (has_place) object->start(place_);
        found = objects_.emplace(name, std::move(object)).first;
    } else if (const ArrayShape& known = found->second->shape(); known == shape) {
        found->second->bind(std::move(binding), place_);
        if (!has_place) check_pointers(name, found->second->binding());
    } else {
        throw InputError(std::string(found->second->is_tracked() ? "it is tracked" : "it has arrived") + " as " +
                         known.describe() + ", and cannot become " + shape.describe() +
                         "; to start anew, untrack it on all ranks first");
    }
    if (shape.layout != Layout::replicated) {
        const Binding& bound = found->second->binding();
        last_tracked_as_[bound.data->object()] = last_tracked_as_[bound.offsets->object()] = name;
    }
    note_pointers(found->second->binding());
    if (!has_place) early_.insert(name);
    found->second->report(place_);
    found->second->unpack();
}

void Registry::untrack(const std::string& name) {
    if (!objects_.contains(name) && retired_.contains(name)) return;
    if (at(name).shape().is_partition() && !follower_of(name).empty()) {
        throw InputError('"' + follower_of(name) + "\" follows \"" + name + "\"; untrack it first");
    }
    const Binding& binding = at(name).binding();
    for (const Buffer* buffer : {binding.data.get(), binding.offsets.get()}) {
        if (at(name).shape().layout != Layout::replicated) last_tracked_as_.erase(buffer->object());
        if (at(name).is_tracked() && !at(name).shape().is_replicated()) left_behind_[buffer->object()] = buffer->data();
    }
    objects_.erase(name);
    if (early_.contains(name)) retired_.insert(name);
}

Object& Registry::hold(const std::string& name, const ArrayShape& shape) {
    Object* const known = find(name);
    return known != nullptr ? *known : *objects_.emplace(name, make_object(shape)).first->second;
}

Object* Registry::find(const std::string& name) const {
    const auto found = objects_.find(name);
    return found == objects_.end() ? nullptr : found->second.get();
}

Object& Registry::at(const std::string& name) const {
    if (Object* const object = find(name)) return *object;
    std::vector<std::string> names;
    for (const auto& entry : objects_) names.push_back('"' + entry.first + '"');
    throw InputError('"' + name + "\" is not tracked; this rank has " +
                     (names.empty() ? "nothing" : join(names, ", ")));
}

std::vector<Registry::Named> Registry::objects() const {
    std::vector<Named> all;
    all.reserve(objects_.size());
    for (const auto& [name, object] : objects_) all.push_back({name, object.get()});
    std::stable_partition(all.begin(), all.end(),
                          [](const Named& named) { return named.object->shape().is_partition(); });
    return all;
}

Manifest Registry::manifest() const {
    Manifest manifest{.retired = retired()};
    for (const auto& [name, object] : objects_) {
        manifest.entries[name] = {object->shape(), object->cuts(), object->binding().data->uses_allocator(),
                                  object->is_constant(), object->next_cuts()};
    }
    return manifest;
}

void Registry::expect(const Manifest& manifest) {
    retired_.insert(manifest.retired.begin(), manifest.retired.end());
    for (const bool partitions : {false, true}) {
        std::erase_if(objects_, [&](const auto& own) {
            const ArrayShape& shape = own.second->shape();
            const auto theirs = manifest.entries.find(own.first);
            const bool is_outdated = theirs == manifest.entries.end() || theirs->second.shape != shape;
            return shape.is_partition() == partitions && retired_.contains(own.first) && is_outdated &&
                   follower_of(own.first).empty();
        });
    }
    for (const bool partitions : {true, false}) {
        for (const auto& [name, entry] : manifest.entries) {
            if (entry.shape.is_partition() != partitions) continue;
            Object& object = hold(name, entry.shape);
            object.restore_cuts(entry.cuts);
            object.restore_next_cuts(entry.next_cuts);
            if (entry.is_constant) object.mark_constant();
            if (!entry.uses_allocator) continue;
            object.binding().data->prefer_allocator();
            object.binding().offsets->prefer_allocator();
        }
    }
}

std::unique_ptr<Object> Registry::make_object(const ArrayShape& shape) const {
    const Partition* partition = nullptr;
    if (!shape.follows().empty()) {
        const Object& followed = at(shape.follows());
        partition = dynamic_cast<const Partition*>(&followed);
        if (partition == nullptr) {
            throw InputError('"' + shape.follows() + "\" is " + followed.shape().describe() + ", not a partition");
        }
        require_countable(partition->shape().extent, shape.item_bytes);
        if (shape.layout == Layout::ragged) return make_ragged(shape, *partition);
    }
    if (shape.is_partition()) return std::make_unique<Partition>(shape);
    if (shape.is_saved()) return make_saved(shape);
    switch (shape.layout) {
        case Layout::replicated:
        case Layout::replicated_list:
            return make_replicated(shape);
        case Layout::balanced_items:
        case Layout::routed_items:
            return make_items(shape);
        case Layout::packed:
            return make_packed(shape);
        default:
            return make_array(shape, partition);
    }
}

// A replicated value may lie at the address of another, as a struct's first field does.
void Registry::require_unshared(const std::string& name, const ArrayShape& shape, const Binding& binding) const {
    if (shape.layout == Layout::replicated) return;
    for (const void* own : {binding.data->object(), binding.offsets->object()}) {
        if (own == nullptr) continue;
        const auto last = last_tracked_as_.find(own);
        const auto other = last == last_tracked_as_.end() ? objects_.end() : objects_.find(last->second);
        if (other == objects_.end() || other->first == name || other->second->shape().layout == Layout::replicated)
            continue;
        if (own == other->second->binding().data->object() || own == other->second->binding().offsets->object()) {
            throw InputError("the same object is tracked as \"" + other->first + "\" already");
        }
    }
}

// A struct may be a copy of one that is tracked, or have been untracked and its memory freed.
void Registry::check_pointers(const std::string& name, const Binding& binding) {
    for (Buffer* const buffer : {binding.data.get(), binding.offsets.get()}) {
        const void* const pointer = buffer->unchecked_pointer();
        const auto earlier = left_behind_.extract(buffer->object());
        const bool is_left_over = pointer != nullptr && earlier && earlier.mapped() == pointer;
        if (is_left_over && heap::live_bytes(pointer) > 0) {
            warn("left-over pointer",
                 '"' + name +
                     "\" starts with zeros, as its pointer is the one from before ductile_untrack, which may have been "
                     "freed; set it to NULL, or put it back after tracking to keep the contents");
        }
        buffer->check_pointer(is_left_over || (pointer != nullptr && is_in_use(pointer)));
    }
}

// The program may swap buffers unseen, so only a look at all is sure. With very many names, that look is kept for the
// pointers that have been seen in this epoch, or tracking would take quadratic time.
bool Registry::is_in_use(const void* pointer) const {
    constexpr size_t few_names = 1000;
    if (objects_.size() > few_names && !seen_pointers_.contains(pointer)) return false;
    return std::ranges::any_of(objects_, [pointer](const auto& other) {
        const Binding& theirs = other.second->binding();
        return !other.second->shape().is_replicated() &&
               (theirs.data->data() == pointer || theirs.offsets->data() == pointer);
    });
}

void Registry::note_pointers(const Binding& binding) {
    seen_pointers_.insert({binding.data->data(), binding.offsets->data()});
}

std::string Registry::follower_of(const std::string& partition) const {
    for (const auto& [name, object] : objects_) {
        if (object->shape().follows() == partition) return name;
    }
    return {};
}

}  // namespace ductile::client
