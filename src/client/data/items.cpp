// Items in no order, which are balanced or go where a callback says.

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "client/data/layouts.hpp"
#include "client/session/progress.hpp"

namespace ductile::client {
namespace {

class Items final : public Object {
public:
    using Object::Object;

    bool is_rebalanced() const override { return true; }
    void check(Place /*place*/) override { data().expect(data().size(), shape().item_bytes); }

    void ask(const MoveGroup& crew) override {
        if (is_routed()) count_by_owner(crew.after().place);
    }

    /// In place. It asks about an item again rather than take memory for the answers.
    void sort(int new_size) override {
        if (!is_routed()) return;
        const int64_t item_bytes = shape().item_bytes;
        std::byte* const items = data().data();
        std::vector<layout::Range> unsorted(static_cast<size_t>(new_size));  // In bytes, of each owner's portion.
        int64_t offset = 0;
        for (const layout::Portion& portion : outgoing()) {
            unsorted[portion.peer] = {std::exchange(offset, offset + portion.bytes), portion.bytes};
        }
        const ProgramsTurn turn;
        for (const layout::Portion& portion : outgoing()) {
            while (unsorted[portion.peer].count > 0) {
                std::byte* const item = items + unsorted[portion.peer].first;
                layout::Range& home = unsorted[owner_of(item, new_size)];
                if (home.count == 0) throw InputError("its callback gives different answers for the same item");
                if (items + home.first != item) std::swap_ranges(item, item + item_bytes, items + home.first);
                home = {home.first + item_bytes, home.count - item_bytes};
            }
        }
    }

    Footprint survey(MoveGroup& crew) override {
        if (is_routed()) {
            std::vector<layout::Portion> incoming = crew.announce(outgoing());
            std::stable_partition(incoming.begin(), incoming.end(),
                                  [&](auto portion) { return portion.peer == crew.ranks().before; });
            plan_ = layout::plan_portions(take_outgoing(), incoming, crew.ranks());
        } else {
            const std::vector<int64_t> counts = crew.gather(data().size() / shape().item_bytes);
            plan_ = layout::plan_balance(counts, crew.new_ranks(), crew.after().place.size, shape().item_bytes,
                                         crew.ranks());
        }
        return footprint_of(plan_, data());
    }

    void transfer(const MoveGroup& crew) override { exchange(crew, std::exchange(plan_, {}), data()); }

    Advice advise(Place /*old*/, int new_size) override {
        count_by_owner({.size = new_size});
        sort(new_size);
        return {.outgoing = take_outgoing()};
    }

private:
    bool is_routed() const { return shape().layout == Layout::routed_items; }

    int owner_of(const std::byte* item, int size) const {
        const int owner = binding().owner(binding().owner_context, item, size);
        if (owner >= 0 && owner < size) return owner;
        throw InputError("its callback gives an item to rank " + std::to_string(owner) + ", but the ranks are 0 to " +
                         std::to_string(size - 1));
    }

    /// Those that stay come first.
    void count_by_owner(Place next) {
        require_callbacks();
        const int64_t item_bytes = shape().item_bytes;
        const std::byte* const items = data().data();
        const int64_t all_bytes = data().size();
        std::vector<int64_t> bytes(static_cast<size_t>(next.size));
        const ProgramsTurn turn;
        for (int64_t at = 0; at < all_bytes; at += item_bytes) bytes[owner_of(items + at, next.size)] += item_bytes;
        std::vector<layout::Portion> portions;
        for (int step = 0; step < next.size; ++step) {
            const int owner = (std::max(next.rank, 0) + step) % next.size;
            if (bytes[owner] > 0) portions.push_back({owner, bytes[owner]});
        }
        set_outgoing(std::move(portions));
    }

    layout::Plan plan_;
};

}  // namespace

std::unique_ptr<Object> make_items(ArrayShape shape) { return std::make_unique<Items>(std::move(shape)); }

}  // namespace ductile::client
