#include "client/handles/interceptors.hpp"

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

template <size_t index, class Function>
struct StandIn;

template <size_t index, class... Arguments>
struct StandIn<index, int(Arguments...)> {
    static int call(Arguments... arguments) {
        const std::array<Word, sizeof...(Arguments)> words{to_word(arguments)...};
        WatchedCall watched(index, words.data());
        int result = 0;
        do {
            result = reinterpret_cast<int (*)(Arguments...)>(watched.target())(arguments...);
        } while (!watched.finish(result));
        return result;
    }
};

}  // namespace

std::span<const Interceptor> interceptors() {
    static const std::array<Interceptor, function_count> all{{
#define DUCTILE_MPI_FUNCTION(name, parameters) \
    {#name, parameters, reinterpret_cast<void*>(&StandIn<index_of_##name, decltype(PMPI_##name)>::call)},
#include "mpi_functions.inc"
#undef DUCTILE_MPI_FUNCTION
    }};
    return all;
}

}  // namespace ductile::client
