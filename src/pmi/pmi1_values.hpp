#pragma once

#include <deque>
#include <functional>
#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "pmi/world.hpp"

namespace ductile::pmi {

/// The keys and values of a PMI-1 world, as one node knows them.
///
/// A get does not say who has put its key. So in a world with a Directory, the key itself has to: it stays on its node
/// if it names the rank that puts it, and a node that misses it asks that rank's. All other keys go with the barrier.
class Pmi1Values {
public:
    using OnFound = std::function<void(std::optional<std::string_view> value)>;

    /// `layout` and `host` must outlive it.
    Pmi1Values(const Layout& layout, Host& host) : layout_(layout), host_(host) {}

    /// For a value that every node has from the start.
    void preset(std::string_view key, std::string_view value);
    void put(int rank, std::string_view key, std::string_view value);
    /// Answers at once, unless another node has to be asked.
    void get(std::string_view key, OnFound found);

    /// Gives this node's part of a barrier among nodes, and takes the parts of all.
    std::string enter_barrier();
    void leave_barrier(std::string parts);

private:
    /// Takes lines "KEY VALUE".
    void store(std::string lines);

    const Layout& layout_;
    Host& host_;
    /// A node may get every rank's values, so an allocation for each would be a good part of a wide resize.
    std::deque<std::string> stored_lines_;
    std::pmr::monotonic_buffer_resource arena_;
    std::pmr::unordered_map<std::string_view, std::string_view> values_{&arena_};
    std::string to_send_;   ///< The lines of the puts since the last barrier that go with the next.
    std::string to_leave_;  ///< And of those that stay.
};

/// The rank whose node keeps a key, if that rank puts it: the last number in it, as in MPICH's `P7-businesscard`.
/// Nothing for the keys that all ranks will read.
std::optional<int> keeper_of(std::string_view key, int world_size);

}  // namespace ductile::pmi
