#include "client/handles/interceptors.hpp"

#include "client/handles/traffic.hpp"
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
            if (traffic.is_plain()) return call_plainly(arguments...);
        }
        return call_watched(arguments...);
    }

    static int call_plainly(Arguments... arguments) {
        static const auto target = reinterpret_cast<Target>(watched_functions()[index].target);
        const int result = target(arguments...);
        traffic.count_plainly(effect, std::array{to_word(arguments)...}.data(), result);
        return result;
    }

    static int call_watched(Arguments... arguments) {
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
