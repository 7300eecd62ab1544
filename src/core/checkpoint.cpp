#include "core/coordinator_parts.hpp"
#include "core/state/checkpoint_codec.hpp"

namespace ductile::core {

std::string Coordinator::checkpoint() const {
    std::string bytes;
    checkpoint::save(bytes, parts_->state);
    return bytes;
}

void Coordinator::restore(std::string_view checkpoint) {
    parts_->state = checkpoint::load<CoordinatorState>(checkpoint);
    if (!checkpoint.empty()) binary::throw_garbled();
}

}  // namespace ductile::core
