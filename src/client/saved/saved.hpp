#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "client/data/object.hpp"
#include "layout/box.hpp"

namespace ductile::client {

/// What the ranks have put under one name, from the save hook to the first step of the next epoch.
///
/// Its data buffer has cells end to end, and its other buffer, the index, says which they are. Since any rank may hold
/// any cells, a crossing moves only those of leavers; `load` then fetches each from wherever it lies.
class Saved : public Object {
public:
    /// Where the index must be cut for some portions of the cells.
    struct IndexCut {
        std::vector<layout::Portion> portions;
        std::vector<int64_t> rewritten;  ///< What they are portions of, unless that is the index as it was.
    };

    /// The bounds: the lowest index along each axis, and then the highest. In a save, those of this rank's puts.
    layout::Cuts cuts() const override { return bounds_; }
    void restore_cuts(const layout::Cuts& cuts) override { bounds_ = cuts; }
    int dims() const { return static_cast<int>(bounds_.size() / 2); }
    /// Starts a name of that many dimensions, without cells.
    void set_dims(int dims);
    /// Throws InputError for ids that lie too far apart for a box.
    layout::Box bounds() const;

    /// The order in which its boxes travel, which all ranks share.
    using Object::set_cell_type;
    using Object::set_order;
    /// After the last put.
    void seal();
    /// Throws Error where the index does not describe that many bytes.
    virtual IndexCut cut_index(std::span<const std::byte> index, const std::vector<layout::Portion>& cells) const = 0;
    Footprint survey(MoveGroup& crew) override;
    void transfer(const MoveGroup& crew) override;

    // These two are collective. Their complaint is on at least one rank, and does not name the object.

    /// Compares the cells that were put more than once.
    virtual std::string check_copies(MoveGroup& crew) = 0;
    /// Fills what was asked for.
    virtual std::string load(MoveGroup& crew) = 0;

    virtual bool has_gets() const = 0;
    virtual void forget_gets() = 0;
    /// Words for some cells that this rank knows were never loaded; empty if there are none.
    virtual std::string left_over() const = 0;

    /// What its gets ask of the next load, beside their cells.
    struct Promises {
        std::vector<std::function<void()>> after_filling;
        uintptr_t deepest_on_stack = UINTPTR_MAX;  ///< Of the arrays, if that may be where they are.
    };
    Promises& promises() { return promises_; }

    /// Whether ductile_load has been asked for it, by any rank.
    bool is_wanted() const { return is_wanted_; }
    void mark_wanted() { is_wanted_ = true; }

protected:
    using Object::Object;

    /// Makes room for `bytes` more cells or index, and calls `fill` for each step of it. Throws Error rather than take
    /// memory that the node does not have.
    using Fill = std::function<void(std::span<std::byte> room)>;
    void append_cells(int64_t bytes, const Fill& fill) { append(data(), cell_bytes_used_, bytes, fill); }
    void append_index(std::span<const int64_t> words);
    void widen(int axis, int64_t lowest, int64_t highest);
    std::span<const std::byte> index() const { return {offsets().data(), static_cast<size_t>(offsets().size())}; }

private:
    static void append(Buffer& buffer, int64_t& used, int64_t bytes, const Fill& fill);

    layout::Cuts bounds_;
    int64_t cell_bytes_used_ = 0;  ///< Until `seal`, the buffers have room to spare.
    int64_t index_bytes_used_ = 0;
    bool is_wanted_ = false;
    Promises promises_;
    std::vector<int64_t> rewritten_index_;
    layout::Plan cells_plan_;
    layout::Plan index_plan_;
    bool moves_ = false;
};

std::unique_ptr<Object> make_saved(const ArrayShape& shape);

}  // namespace ductile::client
