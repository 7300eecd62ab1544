#pragma once

#include "client/saved/saved.hpp"
#include "layout/pieces.hpp"

namespace ductile::client {

/// Some cells of an array in this process.
struct Window {
    std::byte* data = nullptr;
    layout::Piece stored;
    layout::Box box;
};

/// Its index is a list of pieces. layout/brokers.hpp says how ranks find each other's.
class SavedBoxes final : public Saved {
public:
    explicit SavedBoxes(const ArrayShape& shape) : Saved(shape) {}

    void put(const Window& window);
    void get(const Window& window);

    IndexCut cut_index(std::span<const std::byte> index, const std::vector<layout::Portion>& cells) const override;
    std::string check_copies(MoveGroup& crew) override;
    std::string load(MoveGroup& crew) override;
    bool has_gets() const override { return !gets_.empty(); }
    void forget_gets() override { gets_ = {}; }
    std::string left_over() const override;

private:
    std::vector<Window> held() const;

    std::vector<Window> gets_;
    /// In the bin that this rank is the broker of.
    std::vector<layout::Box> brokered_puts_;
    std::vector<layout::Box> brokered_gets_;
};

}  // namespace ductile::client
