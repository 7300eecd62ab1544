#pragma once

#include <ductile/data.h>

#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "client/data/buffer.hpp"
#include "client/data/exchange.hpp"
#include "client/data/move_group.hpp"
#include "layout/distribution.hpp"
#include "snapshot/shape.hpp"

namespace ductile::client {

using snapshot::ArrayShape;
using snapshot::Layout;
using snapshot::require_countable;

/// The program's side of a tracked name. Its defaults are those of data that is only held.
struct Binding {
    std::unique_ptr<Buffer> data = held_buffer();
    std::unique_ptr<Buffer> offsets = held_buffer();   ///< Of ragged rows, or the index of saved data.
    std::function<void(const layout::Share&)> report;  ///< Tells the program what this rank has.
    ductile_split split{};
    ductile_packing packing{};
    ductile_owner owner = nullptr;
    void* owner_context = nullptr;
};

/// What the callbacks of one name say about one old rank's data, for a restore at another size.
struct Advice {
    std::vector<double> weights;            ///< Of each of its items.
    layout::Cuts cuts;                      ///< Chosen ones, from old rank 0.
    std::vector<layout::Portion> outgoing;  ///< What the object's buffer holds now, end to end.
};

/// One name's data on this rank. Its whole state is its shape, its cuts and the bytes of its two buffers.
///
/// A crossing calls the steps from `check` to `unpack`, each on all objects before the next, and on all ranks in the
/// same order. Those up to `pack` find the route, in the process that has computed. `survey` and `transfer` call no
/// callback, so any process that has the bytes and the route can do them. Errors do not name the object; the caller
/// adds that.
class Object {
public:
    explicit Object(ArrayShape shape) : shape_(std::move(shape)) {}
    Object(const Object&) = delete;
    Object& operator=(const Object&) = delete;
    virtual ~Object() = default;

    const ArrayShape& shape() const { return shape_; }
    bool is_tracked() const { return is_tracked_; }
    const Binding& binding() const { return binding_; }

    /// Where this rank has a place, what it holds goes into the program's object, unless it is there already.
    void bind(Binding binding, Place place);
    /// For a name that the group has no data for.
    void bind_fresh(Binding binding);

    /// How it is laid out on that many ranks, for the layouts with an index.
    virtual std::optional<layout::Distribution> distribution(int /*size*/) const { return std::nullopt; }
    /// The boundaries of a partition that is not even, or of saved data.
    virtual layout::Cuts cuts() const { return {}; }
    virtual void restore_cuts(const layout::Cuts& /*cuts*/) {}
    /// Those that `decide` has found.
    virtual layout::Cuts next_cuts() const { return {}; }
    virtual void restore_next_cuts(const layout::Cuts& /*cuts*/) {}
    /// The route of items with an owner and of parcels: what the buffer holds for each new rank, end to end.
    std::vector<layout::Portion> take_outgoing() { return std::exchange(outgoing_, {}); }
    void set_outgoing(std::vector<layout::Portion> outgoing) { outgoing_ = std::move(outgoing); }
    /// Whether ductile_rebalance concerns it.
    virtual bool is_rebalanced() const { return shape_.needs_callbacks(); }

    /// Local. A fresh start: it keeps what the program has filled in, and throws where that does not fit.
    virtual void start(Place /*place*/) {}
    /// Local, on old ranks. Throws where the program's object is not as it must be.
    virtual void check(Place /*place*/) {}
    /// Local, on old ranks. Asks the callbacks that may refuse, and changes nothing.
    virtual void ask(const MoveGroup& /*crew*/) {}
    /// Local, on old ranks, and not in a forecast. Orders the buffer as `ask` has found; it may refuse too.
    virtual void sort(int /*new_size*/) {}
    /// Collective. Finds the new boundaries.
    virtual void decide(const MoveGroup& /*crew*/) {}
    /// Local, on old ranks, and not in a forecast. Packed data puts into its buffer all that `next` does not keep.
    virtual void pack(Place /*next*/) {}
    /// Collective. Makes the plan.
    virtual Footprint survey(MoveGroup& crew) = 0;
    /// Collective.
    virtual void transfer(const MoveGroup& crew) = 0;
    /// Fills in the program's struct.
    void report(Place place) const;
    /// Local, in the process that will compute. Packed data gives its parcels to the program, if that tracks the name.
    virtual void unpack() {}

    /// Leaves the program's object as a leaver's.
    void vacate();
    void move_to_allocator(Place place);

    /// Packed data puts all that it has into its buffer, and `unpack` gives that back to the program.
    virtual void pack_for_snapshot(int /*size*/) {}
    /// Local. The object is tracked, and has the data of `old`.
    virtual Advice advise(Place /*old*/, int /*new_size*/) { return {}; }

    /// The program expects it to change seldom, if ever.
    bool is_constant() const { return is_constant_; }
    void mark_constant() { is_constant_ = true; }

protected:
    void set_order(bool column_major) { shape_.column_major = column_major; }
    void set_cell_type(const std::string& type) { shape_.qualifier = type; }
    const std::vector<layout::Portion>& outgoing() const { return outgoing_; }
    /// Throws InputError while it is only held.
    void require_callbacks() const;
    Buffer& data() const { return *binding_.data; }
    Buffer& offsets() const { return *binding_.offsets; }

private:
    ArrayShape shape_;
    Binding binding_;
    bool is_tracked_ = false;
    bool is_constant_ = false;
    std::vector<layout::Portion> outgoing_;
};

}  // namespace ductile::client
