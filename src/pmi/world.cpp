#include "pmi/world.hpp"

#include <algorithm>
#include <memory_resource>
#include <unordered_map>

namespace ductile::pmi {

Layout::Layout(std::string name, const std::vector<Rank>& ranks, const std::string& this_node, int universe)
    : name_(std::move(name)) {
    std::pmr::monotonic_buffer_resource arena;
    std::pmr::unordered_map<std::string_view, int> numbers(ranks.size(), &arena);
    size_t total = 0;
    for (const Rank& rank : ranks) total += static_cast<size_t>(rank.count);
    universe_ = std::max(universe, static_cast<int>(total));
    places_.reserve(total);
    for (const Rank& rank : ranks) {
        const auto [entry, is_new] = numbers.try_emplace(rank.node, static_cast<int>(nodes_.size()));
        if (is_new) {
            nodes_.push_back(rank.node);
            ranks_by_node_.emplace_back();
        }
        std::vector<int>& neighbours = ranks_by_node_[entry->second];
        for (int i = 0; i < rank.count; ++i) {
            places_.push_back(
                {.node = entry->second, .app = rank.app, .local_rank = static_cast<int>(neighbours.size())});
            neighbours.push_back(size() - 1);
        }
    }
    if (numbers.contains(this_node)) local_ranks_ = ranks_on(numbers.at(this_node));
}

uint64_t digest(std::string_view text) {
    uint64_t hash = 0xcbf29ce484222325;
    for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    return hash;
}

}  // namespace ductile::pmi
