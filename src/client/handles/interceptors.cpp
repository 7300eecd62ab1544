#include "client/handles/interceptors.hpp"

#include <algorithm>
#include <array>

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

// The calls of a program's inner loop, while Traffic::is_plain. They do what WatchedCall would do, but the compiler
// knows their arguments, so it comes to a few instructions.

/// MPI_Send, MPI_Recv and the like.
template <Effect effect, class... Arguments>
[[gnu::always_inline]] inline int transfer_plainly(int (*target)(Arguments...), Arguments... arguments) {
    const int result = target(arguments...);
    traffic.count_plainly(effect, std::array{to_word(arguments)...}.data(), result);
    return result;
}

/// MPI_Isend, MPI_Irecv and the like, whose last argument takes the request.
template <Effect effect, class... Arguments>
[[gnu::always_inline]] inline int begin_plainly(uint16_t function, int (*target)(Arguments...),
                                                Arguments... arguments) {
    const int result = target(arguments...);
    if (result != MPI_SUCCESS) return result;
    const std::array words{to_word(arguments)...};
    const auto lock = handle_registry().lock();
    Operation operation = traffic.post(effect, words.data());
    operation.function = function;
    handle_registry().add({HandleKind::request, to_word(*from_word<MPI_Request*>(words.back()))}, operation);
    return result;
}

/// The requests of a call of MPI_Wait, MPI_Testall or the like.
template <class Second, class... Rest>
std::span<MPI_Request> requests_in(int count, Second requests, Rest... /*rest*/) {
    return {requests, requests == nullptr ? 0 : static_cast<size_t>(std::max(count, 0))};
}
template <class... Rest>
std::span<MPI_Request> requests_in(MPI_Request* request, Rest... /*rest*/) {
    return {request, request == nullptr ? 0U : 1U};
}
constexpr size_t most_plain_requests = 64;

template <Effect effect, class... Arguments>
[[gnu::always_inline]] inline int complete_plainly(int (*target)(Arguments...), Arguments... arguments) {
    const std::span<MPI_Request> requests = requests_in(arguments...);
    std::array<Word, most_plain_requests> earlier;  // NOLINT(cppcoreguidelines-pro-type-member-init): this is hot
    std::ranges::transform(requests, earlier.begin(), to_word<MPI_Request>);
    HandleRegistry& book = handle_registry();
    if (const auto lock = book.lock()) traffic.begin_waiting();

    const int result = target(arguments...);

    const auto lock = book.lock();
    traffic.end_waiting(effect, std::array{to_word(arguments)...}.data(), {earlier.data(), requests.size()}, result);
    for (size_t i = 0; i < requests.size(); ++i) {
        if (to_word(requests[i]) != earlier[i]) book.remove({HandleKind::request, earlier[i]});
    }
    return result;
}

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
