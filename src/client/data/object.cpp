#include "client/data/object.hpp"

#include "base/error.hpp"

namespace ductile::client {

void Object::bind(Binding binding, Place place) {
    const bool has_place = place.rank != layout::no_rank;
    const auto buffers = {&Binding::data, &Binding::offsets};
    const auto is_same = [&](auto buffer) { return (binding.*buffer)->object() == (binding_.*buffer)->object(); };
    if (has_place && !std::ranges::all_of(buffers, is_same)) check(place);
    for (const auto buffer : buffers) {
        if (is_same(buffer)) {
            binding.*buffer = std::move(binding_.*buffer);
        } else if (has_place) {
            (binding.*buffer)->take(*(binding_.*buffer));
        }
    }
    bind_fresh(std::move(binding));
}

void Object::bind_fresh(Binding binding) {
    binding_ = std::move(binding);
    is_tracked_ = true;
}

void Object::require_callbacks() const {
    if (is_tracked_) return;
    throw InputError(
        "it has arrived but is not tracked yet, and cannot move on without its callbacks; "
        "track it or untrack it");
}

void Object::move_to_allocator(Place place) {
    if (shape_.is_partition() || shape_.layout == Layout::replicated || shape_.layout == Layout::packed) {
        throw InputError("it is " + shape_.describe() + ", which has no buffer that Ductile allocates");
    }
    check(place);
    data().move_to_allocator();
    offsets().move_to_allocator();
}

void Object::vacate() {
    data().detach();
    offsets().detach();
    report({});
}

void Object::report(Place place) const {
    if (!binding_.report) return;
    binding_.report(place.rank == layout::no_rank ? layout::Share{}
                                                  : distribution(place.size).value().share(place.rank));
}

}  // namespace ductile::client
