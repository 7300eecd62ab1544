#pragma once

#include <ductile/data.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "client/data/buffer.hpp"
#include "client/data/crew.hpp"
#include "client/data/exchange.hpp"
#include "layout/distribution.hpp"
#include "snapshot/shape.hpp"

namespace ductile::client {

using snapshot::Layout;
using snapshot::require_countable;
using snapshot::Shape;

/// The program's side of a tracked name. Its defaults are those of data that is only held.
struct Binding {
    std::unique_ptr<Buffer> data = held_buffer();
    std::unique_ptr<Buffer> offsets = held_buffer();   ///< Of ragged rows.
    std::function<void(const layout::Share&)> report;  ///< Tells the program what this rank has.
    ductile_split split{};
    ductile_packing packing{};
    ductile_owner owner = nullptr;
    void* owner_context = nullptr;
};

/// The bytes of packed data for each new rank.
using Parcels = std::map<int, int64_t>;

/// What the callbacks of one name say about one old rank's data, for a restore at another size.
struct Advice {
    std::vector<double> weights;            ///< Of each of its items.
    layout::Cuts cuts;                      ///< Chosen ones, from old rank 0.
    std::vector<layout::Portion> outgoing;  ///< What the object's buffer holds now, end to end.
};

/// One name's data on this rank. Its whole state is its shape, its cuts and the bytes of its two buffers.
///
/// A crossing calls `check`, `prepare`, `survey`, `transfer` and `deliver`, each on all objects before the next, and
/// on all ranks in the same order. Errors do not name the object; the caller adds that.
class Object {
public:
    explicit Object(Shape shape) : shape_(std::move(shape)) {}
    Object(const Object&) = delete;
    Object& operator=(const Object&) = delete;
    virtual ~Object() = default;

    const Shape& shape() const { return shape_; }
    bool is_tracked() const { return is_tracked_; }
    const Binding& binding() const { return binding_; }

    /// Where this rank has a place, what it holds goes into the program's object, unless it is there already.
    void bind(Binding binding, Place place);
    /// For a name that the group has no data for.
    void bind_fresh(Binding binding);

    /// How it is laid out on that many ranks, for the layouts with an index.
    virtual std::optional<layout::Distribution> distribution(int /*size*/) const { return std::nullopt; }
    /// The boundaries of a partition that is not even.
    virtual layout::Cuts cuts() const { return {}; }
    virtual void restore_cuts(const layout::Cuts& /*cuts*/) {}
    /// Whether ductile_rebalance concerns it.
    virtual bool is_rebalanced() const { return shape_.needs_callbacks(); }

    /// This rank's share, as the program has it now. Quick; may throw as `check` does.
    virtual int64_t distributed_bytes(Place /*place*/) { return data().size(); }

    /// Local. Gives it the contents of a fresh start.
    virtual void start(Place /*place*/) {}
    /// Local, on old ranks. Throws where the program's object is not as it must be.
    virtual void check(Place /*place*/) {}
    /// Local, on old ranks. Asks the callbacks that may refuse, and changes nothing that the program can rely on.
    virtual void prepare(const Crew& /*crew*/) {}
    /// Collective. Makes the plan.
    virtual Footprint survey(Crew& crew) = 0;
    /// Collective.
    virtual void transfer(const Crew& crew) = 0;
    /// Local. Brings the program up to date, if it tracks the name.
    virtual void deliver(Place place) { report(place); }
    /// Fills in the program's struct.
    void report(Place place) const;

    /// Packed data puts all that it has into its buffer, and the next crossing sends that in place of packing.
    virtual Parcels pack_for_successor(int /*new_size*/) { return {}; }
    virtual void restore_parcels(const Parcels& /*parcels*/) {}
    void move_to_allocator(Place place);

    /// Packed data puts all that it has into its buffer, and `deliver` gives that back to the program.
    virtual void pack_for_snapshot(int /*size*/) {}
    /// Local. The object is tracked, and has the data of `old`.
    virtual Advice advise(Place /*old*/, int /*new_size*/) { return {}; }

    bool is_constant() const { return constant_version_ != 0; }
    /// Of constant data. Within a process, the same number means the same bytes.
    uint64_t constant_version() const { return constant_version_; }
    /// Its present bytes stay as they are until the next call of this.
    void mark_constant();

protected:
    /// Throws InputError while it is only held.
    void require_callbacks() const;
    Buffer& data() const { return *binding_.data; }
    Buffer& offsets() const { return *binding_.offsets; }

private:
    Shape shape_;
    Binding binding_;
    bool is_tracked_ = false;
    uint64_t constant_version_ = 0;
};

}  // namespace ductile::client
