#include "client/data/object.hpp"

namespace ductile::client {

void Object::bind(Binding binding, Place place) {
    if (place.rank == layout::no_rank) return bind_fresh(std::move(binding));
    const auto buffers = {&Binding::data, &Binding::offsets};
    const auto is_same = [&](auto buffer) { return (binding.*buffer)->object() == (binding_.*buffer)->object(); };
    if (!std::ranges::all_of(buffers, is_same)) check(place);
    for (const auto buffer : buffers) {
        if (is_same(buffer)) {
            binding.*buffer = std::move(binding_.*buffer);
        } else {
            (binding.*buffer)->take(*(binding_.*buffer));
        }
    }
    bind_fresh(std::move(binding));
}

void Object::bind_fresh(Binding binding) {
    binding_ = std::move(binding);
    is_tracked_ = true;
}

void Object::deliver(Place place) {
    if (!binding_.report) return;
    binding_.report(place.rank == layout::no_rank ? layout::Share{}
                                                  : distribution(place.size).value().share(place.rank));
}

}  // namespace ductile::client
