#pragma once

#include "client/saved/saved.hpp"

namespace ductile::client {

/// A copy of some ids. It is most of what a load adds to a rank's memory, so it leaves out upper halves that are zero.
class IdList {
public:
    void append(std::span<const int64_t> ids);
    size_t size() const { return lower_.size(); }
    int64_t operator[](size_t at) const {
        return static_cast<int64_t>((upper_.empty() ? 0 : uint64_t{upper_[at]} << 32U) | lower_[at]);
    }

private:
    std::vector<uint32_t> lower_;
    std::vector<uint32_t> upper_;
};

/// Its index has the id of each item. layout/id_brokers.hpp says how ranks find each other's.
class SavedIds final : public Saved {
public:
    explicit SavedIds(const ArrayShape& shape) : Saved(shape) {}

    void put(const std::byte* items, std::span<const int64_t> ids);
    void get(std::byte* items, std::span<const int64_t> ids);
    /// Those of the items that this rank holds. They take the place of the index, so it is only for after a crossing.
    const IdList& held_ids();

    IndexCut cut_index(std::span<const std::byte> index, const std::vector<layout::Portion>& cells) const override;
    std::string check_copies(MoveGroup& crew) override;
    std::string load(MoveGroup& crew) override;
    bool has_gets() const override { return !gets_.empty(); }
    void forget_gets() override;
    std::string left_over() const override;

private:
    struct Get {
        std::byte* items = nullptr;
        size_t first = 0;  ///< Its part of `wanted_`.
        size_t end = 0;
    };

    std::span<const int64_t> indexed_ids() const {
        return {reinterpret_cast<const int64_t*>(offsets().data()), index().size() / sizeof(int64_t)};
    }

    IdList held_;
    IdList wanted_;
    std::vector<Get> gets_;
    std::vector<bool> is_loaded_;  ///< Of each item that this rank holds. A second copy counts as loaded.
};

}  // namespace ductile::client
