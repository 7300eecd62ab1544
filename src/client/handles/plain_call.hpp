#pragma once

// The calls of a program's inner loop, while Traffic::is_plain. They do what WatchedCall would do, but the compiler
// knows their arguments, so it comes to a few instructions.

#include <algorithm>
#include <array>
#include <span>

#include "client/handles/handle_registry.hpp"
#include "client/handles/traffic.hpp"

namespace ductile::client {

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

}  // namespace ductile::client
