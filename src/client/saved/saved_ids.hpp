#pragma once

#include "client/saved/saved.hpp"

namespace ductile::client {

/// Its index has the id of each item.
class SavedIds final : public Saved {
public:
    explicit SavedIds(const ArrayShape& shape) : Saved(shape) {}

    void put(const std::byte* items, std::span<const int64_t> ids);
    void get(std::byte* items, std::span<const int64_t> ids);
    /// Of the items that this rank holds.
    std::span<const int64_t> ids() const {
        return {reinterpret_cast<const int64_t*>(offsets().data()), index().size() / sizeof(int64_t)};
    }

    IndexCut cut_index(std::span<const std::byte> index, const std::vector<layout::Portion>& cells) const override;
    std::string check_copies(MoveGroup& crew) override;
    std::string load(MoveGroup& crew) override;
    bool has_gets() const override { return !gets_.empty(); }
    void forget_gets() override { gets_ = {}; }
    std::string left_over() const override;

    /// The copy of the ids is most of what a load adds to a rank's memory, so it leaves out upper halves that are zero.
    struct Get {
        std::byte* items = nullptr;
        std::vector<uint32_t> lower;
        std::vector<uint32_t> upper;
    };

private:
    std::vector<Get> gets_;
    std::vector<bool> is_loaded_;  ///< Of each item that this rank holds. A second copy counts as loaded.
};

}  // namespace ductile::client
