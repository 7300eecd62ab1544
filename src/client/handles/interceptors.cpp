#include "client/handles/interceptors.hpp"

#include "client/handles/plain_call.hpp"
#include "client/handles/watched_call.hpp"

// Programs may call deprecated functions, so they are watched too.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace ductile::client {
namespace {

enum Index : size_t {
#define DUCTILE_MPI_FUNCTION(name, parameters) index_of_##name,
#include "mpi_functions.inc"
#undef DUCTILE_MPI_FUNCTION
    function_count
};

template <size_t index, Effect effect, class Function>
struct StandIn;

template <size_t index, Effect effect, class... Arguments>
struct StandIn<index, effect, int(Arguments...)> {
    using Target = int (*)(Arguments...);

    static int call(Arguments... arguments) {
        if constexpr (effect.kind == Effect::Kind::transfer) {
            if (traffic.is_plain()) return transfer_plainly<effect>(target(), arguments...);
        } else if constexpr (effect.kind == Effect::Kind::begin && effect.is_point_to_point()) {
            if (traffic.is_plain()) return begin_plainly<effect>(index, target(), arguments...);
        } else if constexpr (effect.completes()) {
            if (traffic.is_plain() && requests_in(arguments...).size() <= most_plain_requests) {
                return complete_plainly<effect>(target(), arguments...);
            }
        }
        return call_watched(arguments...);
    }

    static Target target() {
        static const auto function = reinterpret_cast<Target>(watched_functions()[index].target);
        return function;
    }

    [[gnu::noinline]] static int call_watched(Arguments... arguments) {
        const std::array<Word, sizeof...(Arguments)> words{to_word(arguments)...};
        WatchedCall watched(index, words.data());
        int result = 0;
        do {
            result = reinterpret_cast<Target>(watched.target())(arguments...);
        } while (!watched.finish(result));
        return result;
    }
};

}  // namespace

std::span<const Interceptor> interceptors() {
    static const std::array<Interceptor, function_count> all{{
#define DUCTILE_MPI_FUNCTION(name, parameters) \
    {#name, parameters,                        \
     reinterpret_cast<void*>(&StandIn<index_of_##name, effect_of(#name), decltype(PMPI_##name)>::call)},
#include "mpi_functions.inc"
#undef DUCTILE_MPI_FUNCTION
    }};
    return all;
}

}  // namespace ductile::client
