// Data that the program packs and unpacks. The object's buffer has the parcels that are on their way or have not been
// unpacked yet, each behind its length and padded so that the next is aligned as malloc would align it.

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "base/error.hpp"
#include "client/data/layouts.hpp"
#include "client/session/progress.hpp"

struct ductile_packer {  // NOLINT(readability-identifier-naming): a C name
    int new_size = 0;
    bool keeps_order = false;                       ///< All parcels are filed under rank 0, as they come.
    std::map<int, std::vector<std::byte>> parcels;  ///< By new rank.
};

namespace ductile::client {
namespace {

/// Snapshots store parcels as they are here.
constexpr size_t header_bytes = 16;
static_assert(header_bytes % alignof(std::max_align_t) == 0);

size_t framed_size(size_t bytes) { return header_bytes + (bytes + header_bytes - 1) / header_bytes * header_bytes; }

void require_success(int result, const std::string& callback) {
    if (result != 0) throw Error("its " + callback + " callback returned " + std::to_string(result));
}

class Packed final : public Object {
public:
    using Object::Object;

    void ask(const MoveGroup& /*crew*/) override { require_callbacks(); }
    void pack(Place next) override { set_outgoing(collect(next)); }

    Footprint survey(MoveGroup& crew) override {
        const std::vector<layout::Portion> portions = take_outgoing();
        plan_ = layout::plan_portions(portions, crew.announce(portions), crew.ranks());
        return footprint_of(plan_, data());
    }

    void transfer(const MoveGroup& crew) override { exchange(crew, std::exchange(plan_, {}), data()); }

    void unpack() override {
        if (!is_tracked()) return;
        std::span<const std::byte> rest(data().data(), static_cast<size_t>(data().size()));
        const std::shared_ptr<void> parcels = data().detach();
        const ductile_packing& packing = binding().packing;
        was_given_parcels_ = !rest.empty();
        const ProgramsTurn turn;
        while (!rest.empty()) {
            uint64_t bytes = 0;
            std::memcpy(&bytes, rest.data(), std::min(sizeof bytes, rest.size()));
            if (bytes > rest.size() || framed_size(bytes) > rest.size()) throw Error("its parcels are corrupt");
            require_success(packing.unpack(packing.context, rest.data() + header_bytes, bytes), "unpack");
            rest = rest.subspan(framed_size(bytes));
        }
    }

    void pack_for_snapshot(int size) override {
        if (is_tracked()) collect({.size = size}, true);
    }

    Advice advise(Place /*old*/, int new_size) override {
        Advice advice{.outgoing = collect({.size = new_size})};
        if (!was_given_parcels_ || !advice.outgoing.empty()) return advice;
        throw Error(
            "after a restore at another size, `pack` has sent nothing of what `unpack` was just given; resume at the "
            "size of the snapshot, or let `pack` also send parcels that the program has not used yet");
    }

private:
    std::vector<layout::Portion> collect(Place next, bool keeps_order = false) {
        require_callbacks();
        ductile_packer packer{.new_size = next.size, .keeps_order = keeps_order};
        const ductile_packing& packing = binding().packing;
        {
            const ProgramsTurn turn;
            require_success(packing.pack(packing.context, &packer, next.rank, next.size), "pack");
        }
        std::vector<layout::Portion> portions;
        for (auto& [peer, parcels] : packer.parcels) {
            const int64_t offset = data().size();
            data().resize(offset + std::ssize(parcels));
            copy_in_steps(data().data() + offset, parcels);
            portions.push_back({peer, std::ssize(std::exchange(parcels, {}))});
        }
        return portions;
    }

    bool was_given_parcels_ = false;  ///< By the latest `unpack`.
    layout::Plan plan_;
};

}  // namespace

std::unique_ptr<Object> make_packed(ArrayShape shape) { return std::make_unique<Packed>(std::move(shape)); }

void add_parcel(ductile_packer& packer, int to, std::span<const std::byte> parcel) {
    if (to < 0 || to >= packer.new_size) {
        throw InputError("a parcel is for rank " + std::to_string(to) + ", but the ranks are 0 to " +
                         std::to_string(packer.new_size - 1));
    }
    std::vector<std::byte>& parcels = packer.parcels[packer.keeps_order ? 0 : to];
    const size_t offset = parcels.size();
    const uint64_t bytes = parcel.size();
    parcels.resize(offset + framed_size(bytes));
    std::memcpy(&parcels[offset], &bytes, sizeof bytes);
    std::ranges::copy(parcel, parcels.data() + offset + header_bytes);
}

}  // namespace ductile::client
