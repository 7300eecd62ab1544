#include "client/handles/lazy_keyvals.hpp"

#include <algorithm>
#include <utility>

#include "base/loaded_objects.hpp"
#include "client/handles/handle_registry.hpp"

namespace ductile::client {
namespace {

bool is_static_variable(const int* address) {
    return std::ranges::any_of(loaded_objects(), [address](const LoadedObject& object) {
        return std::ranges::any_of(object.variables(), [address](Bytes range) { return lies_in(range, address); });
    });
}

}  // namespace

void LazyKeyvals::note(int* variable) {
    if (is_static_variable(variable) && *variable == MPI_KEYVAL_INVALID) variables_.insert(variable);
}

void LazyKeyvals::reset(HandleRegistry& registry, int epoch) {
    for (int* variable : std::exchange(variables_, {})) {
        if (!is_static_variable(variable)) continue;  // Its library has been unloaded.
        const Handle keyval{HandleKind::keyval, to_word(*variable)};
        if (registry.operation_of(keyval) == nullptr) continue;
        *variable = MPI_KEYVAL_INVALID;
        registry.remove(keyval);
        registry.retire(keyval, epoch);
        // For a library that makes its keyvals only when it starts, and has not been started again.
        registry.retire({HandleKind::keyval, to_word(*variable)}, epoch);
    }
}

}  // namespace ductile::client
