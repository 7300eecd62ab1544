#include "pmi/pmi1_values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"

namespace ductile::pmi {
namespace {

/// Each line begins with its line break, so that one search finds a key.
std::string line_of(std::string_view key, std::string_view value) { return fmt::format("\n{} {}", key, value); }

std::optional<std::string_view> value_in(std::string_view lines, std::string_view key) {
    const std::string head = line_of(key, "");
    const size_t start = lines.find(head);
    if (start == std::string_view::npos) return std::nullopt;
    lines.remove_prefix(start + head.size());
    return lines.substr(0, lines.find('\n'));
}

}  // namespace

void Pmi1Values::preset(std::string_view key, std::string_view value) { store(line_of(key, value)); }

void Pmi1Values::put(int rank, std::string_view key, std::string_view value) {
    const std::string line = line_of(key, value);
    if (layout_.nodes().size() > 1) {
        // A second value goes to all, since they may have the first.
        const bool stays =
            host_.directory() != nullptr && keeper_of(key, layout_.size()) == rank && !values_.contains(key);
        (stays ? to_leave_ : to_send_) += line;
    }
    store(line);
}

void Pmi1Values::get(std::string_view key, OnFound found) {
    if (const auto known = values_.find(key); known != values_.end()) return found(known->second);
    Directory* directory = host_.directory();
    const std::optional<int> keeper = keeper_of(key, layout_.size());
    if (directory == nullptr || !keeper || std::ranges::binary_search(layout_.local_ranks(), *keeper)) {
        return found(std::nullopt);
    }
    directory->fetch(layout_.node_of(*keeper), [key = std::string(key), found = std::move(found)](const auto& left) {
        found(value_in(left, key));
    });
}

std::string Pmi1Values::enter_barrier() {
    if (Directory* directory = host_.directory()) directory->leave(std::exchange(to_leave_, {}));
    return std::exchange(to_send_, {});
}

void Pmi1Values::leave_barrier(std::string parts) {
    if (Directory* directory = host_.directory()) directory->pass_fence();
    store(std::move(parts));
}

void Pmi1Values::store(std::string lines) {
    if (lines.empty()) return;
    for (const std::string_view line : split(stored_lines_.emplace_back(std::move(lines)), '\n')) {
        const size_t space = line.find(' ');
        if (space != std::string_view::npos) values_[line.substr(0, space)] = line.substr(space + 1);
    }
}

std::optional<int> keeper_of(std::string_view key, int world_size) {
    // The addresses of MPICH's ch4 and of Intel MPI, and the names by which MPICH finds its nodes without a mapping.
    constexpr std::array<std::string_view, 3> read_by_all{"-allgather-", "bc-", "hostname["};
    if (std::ranges::any_of(read_by_all, [key](auto prefix) { return key.starts_with(prefix); })) return std::nullopt;

    constexpr std::string_view digits = "0123456789";
    key = key.substr(0, key.find_last_of(digits) + 1);
    const std::optional<int> rank = number_in<int>(key.substr(key.find_last_not_of(digits) + 1));
    // Rank 0 speaks for the world.
    return rank && *rank > 0 && *rank < world_size ? rank : std::nullopt;
}

}  // namespace ductile::pmi
