#include "client/saved/saved_ids.hpp"

#include "base/error.hpp"
#include "client/saved/id_exchange.hpp"

namespace ductile::client {

void IdList::append(std::span<const int64_t> ids) {
    const auto first = std::ssize(lower_);
    const auto append_halves = [&](std::vector<uint32_t>& halves, unsigned shift) {
        halves.resize(first + ids.size());
        std::ranges::transform(ids, halves.begin() + first,
                               [shift](uint64_t id) { return static_cast<uint32_t>(id >> shift); });
    };
    append_halves(lower_, 0);
    if (!upper_.empty() || std::ranges::any_of(ids, [](uint64_t id) { return id > UINT32_MAX; }))
        append_halves(upper_, 32);
}

void SavedIds::put(const std::byte* items, std::span<const int64_t> ids) {
    if (ids.empty()) return;
    append_cells(std::ssize(ids) * shape().item_bytes, [&items](std::span<std::byte> room) {
        std::memcpy(room.data(), std::exchange(items, items + room.size()), room.size());
    });
    append_index(ids);
    const auto [lowest, highest] = std::ranges::minmax(ids);
    widen(0, lowest, highest);
}

void SavedIds::get(std::byte* items, std::span<const int64_t> ids) {
    gets_.push_back({items, wanted_.size(), wanted_.size() + ids.size()});
    wanted_.append(ids);
    prefer_huge_pages(items, ids.size() * shape().item_bytes);
}

void SavedIds::forget_gets() {
    gets_.clear();
    wanted_ = {};
}

const IdList& SavedIds::held_ids() {
    held_.append(indexed_ids());
    offsets().detach();
    return held_;
}

Saved::IndexCut SavedIds::cut_index(std::span<const std::byte> index, const std::vector<layout::Portion>& cells) const {
    IndexCut cut{.portions = cells};
    int64_t total = 0;
    for (layout::Portion& portion : cut.portions) {
        total += portion.bytes = portion.bytes / shape().item_bytes * int64_t{sizeof(int64_t)};
    }
    if (total != std::ssize(index)) throw Error("its ids do not go with its items");
    return cut;
}

std::string SavedIds::check_copies(MoveGroup& crew) {
    const std::span<const int64_t> ids = indexed_ids();
    std::byte* const items = data().data();
    const int64_t item_bytes = shape().item_bytes;
    IdExchange exchange(crew, cuts(), items, item_bytes, ids.size(), 0);
    const std::byte* difference = nullptr;
    for (size_t pass = 0; pass < exchange.passes(); ++pass) {
        exchange.begin_pass(pass, ids, [&](const std::vector<IdExchange::Copy>& copies) {
            for (const auto& [index, first] : copies) exchange.want(first, items + index * item_bytes);
            if (const std::byte* const found = exchange.fetch(Arrival::compare, nullptr)) difference = found;
        });
    }
    if (difference == nullptr) return {};
    return "the id " + std::to_string(ids[(difference - items) / item_bytes]) +
           " is put twice with different values, once by " + crew.own_name() +
           "; ids must be global, and each rank should put only the items that it owns";
}

std::string SavedIds::load(MoveGroup& crew) {
    const IdList& held = held_ids();
    is_loaded_.resize(held.size());
    IdExchange exchange(crew, cuts(), data().data(), shape().item_bytes, held.size(), wanted_.size());
    auto get = gets_.begin();
    const auto target = [&, item_bytes = shape().item_bytes](size_t index) {
        if (index < get->first || index >= get->end) get = std::ranges::upper_bound(gets_, index, {}, &Get::end);
        return get->items + (index - get->first) * item_bytes;
    };
    size_t missing = SIZE_MAX;
    for (size_t pass = 0; pass < exchange.passes(); ++pass) {
        exchange.begin_pass(pass, held, [this](const std::vector<IdExchange::Copy>& copies) {
            for (const IdExchange::Copy& copy : copies) is_loaded_[copy.index] = true;
        });
        exchange.load(
            wanted_, target, [&missing](size_t index) { missing = std::min(missing, index); }, is_loaded_);
    }
    if (missing == SIZE_MAX) return {};
    return crew.own_name() + " asks for the id " + std::to_string(wanted_[missing]) + ", which was never put";
}

std::string SavedIds::left_over() const {
    const auto first = std::ranges::find(is_loaded_, false);
    return first == is_loaded_.end() ? "" : "the id " + std::to_string(held_[first - is_loaded_.begin()]);
}

}  // namespace ductile::client
