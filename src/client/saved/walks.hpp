#pragma once

// Moves saved cells between ranks. A walk is some bytes of a rank's memory in the order in which they travel:
//
//     int64_t bytes() const;
//     std::byte* adjacent() const;            // Null unless they are one stretch.
//     void walk(int64_t bytes, Visit visit);  // Calls visit(address, length) for the next `bytes`.

#include <algorithm>
#include <cstring>
#include <map>

#include "client/data/exchange.hpp"

namespace ductile::client {

/// What a rank does with the bytes that come to it.
enum class Arrival { store, compare };

/// Collective. Both maps are by peer, and may hold the caller. After `Arrival::compare` it gives the address of a byte
/// of `incoming` that differs, or null.
template <class Walk>
const std::byte* move_walks(const MoveGroup& crew, std::map<int, Walk>& outgoing, std::map<int, Walk>& incoming,
                            Arrival arrival) {
    const std::byte* difference = nullptr;
    const auto gather = [](Walk& walk, std::span<std::byte> message) {
        walk.walk(std::ssize(message), [next = message.data()](const std::byte* address, int64_t length) mutable {
            next = std::copy_n(address, length, next);
        });
    };
    const auto take_in = [arrival, &difference](Walk& walk, std::span<const std::byte> message) {
        walk.walk(std::ssize(message), [&, next = message.data()](std::byte* address, int64_t length) mutable {
            if (arrival == Arrival::store) {
                std::memcpy(address, next, static_cast<size_t>(length));
            } else if (difference == nullptr && std::memcmp(address, next, static_cast<size_t>(length)) != 0) {
                difference = std::mismatch(address, address + length, next).first;
            }
            next += length;
        });
    };
    const auto flows_of = [&](std::map<int, Walk>& walks, const auto& copy, bool may_skip_copy) {
        std::vector<Flow> flows;
        for (auto& [peer, walk] : walks) {
            if (peer == crew.rank()) continue;
            flows.push_back({peer, walk.bytes(), may_skip_copy ? walk.adjacent() : nullptr,
                             [&copy, own = &walk](std::span<std::byte> message) { copy(*own, message); }});
        }
        return flows;
    };

    constexpr int64_t step_bytes = int64_t{64} << 10;
    int64_t kept = outgoing.contains(crew.rank()) ? outgoing.at(crew.rank()).bytes() : 0;
    std::vector<std::byte> staging;
    run_flows(crew, flows_of(outgoing, gather, true), flows_of(incoming, take_in, arrival == Arrival::store),
              Grain::strided, [&] {
                  if (kept == 0) return false;
                  staging.resize(static_cast<size_t>(std::min(kept, step_bytes)));
                  gather(outgoing.at(crew.rank()), staging);
                  take_in(incoming.at(crew.rank()), staging);
                  kept -= std::ssize(staging);
                  return true;
              });
    return difference;
}

}  // namespace ductile::client
