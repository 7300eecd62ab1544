// Callbacks that work only in a process that computes, as those of real programs do: `pack` reads the live data, and
// `unpack` only puts parcels aside for the next epoch to build on.
//
//   callbacks early|late SCRIPT...      tracks before the first epoch, or inside each
//   callbacks early_keys|late_keys SCRIPT...      only the packed data, for snapshots

#include <algorithm>
#include <ductile/ductile.hpp>

#include "resize_script.h"

namespace {

constexpr int total = 60;

class Program {
public:
    Program(ductile::Job& job, bool has_only_keys) : job_(job), has_only_keys_(has_only_keys) {}

    void track() {
        job_.track_packed(
            "keys",
            [this](ductile::Packer& packer) {
                CHECK(has_only_keys_ || (has_computed_ && ++packs_ == 1));
                for (const int key : live_) packer.send(key % packer.new_size(), &key, sizeof key);
            },
            [this](std::string_view parcel) { memcpy(&aside_.emplace_back(), parcel.data(), parcel.size()); });
        if (has_only_keys_) return;
        job_.track_weighted_partition("weighted", total, [this](int64_t item) {
            CHECK(has_computed_);
            return item < total / 2 ? 0.0 : 1.0;
        });
        job_.track_chosen_partition("chosen", total, [this](int rank, int /*size*/) { return rank * stride_; });
        job_.track_items("items", items_, [this](int item, int size) {
            CHECK(has_computed_);
            return item % size;
        });
    }

    void run_epoch() {
        const int size = ductile_group_size(nullptr);
        int rank = 0;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        rank -= ductile_group_first_rank(nullptr);
        std::vector<int> own;
        for (int key = rank; key < total; key += size) own.push_back(key);
        if (job_.is_fresh()) {
            items_ = aside_ = own;
        } else if (!has_only_keys_) {
            CHECK(job_.block_of("chosen").first == int64_t{rank} * 2);
            CHECK(rank == 0 || job_.block_of("weighted").first >= total / 2);
        }
        live_ = std::exchange(aside_, {});
        std::ranges::sort(live_);
        std::ranges::sort(items_);
        CHECK(live_ == own && (has_only_keys_ || items_ == own));
        has_computed_ = true;
        stride_ = 2;
        packs_ = 0;
    }

    bool has_unused_parcels() const { return !aside_.empty(); }

private:
    ductile::Job& job_;
    bool has_only_keys_;
    std::vector<int> items_, live_, aside_;
    bool has_computed_ = false;
    int stride_ = 1;
    int packs_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
    ductile::Job job;
    const std::string_view mode = argv[1];
    const bool is_early = mode.starts_with("early");
    Program program(job, mode.ends_with("_keys"));
    if (is_early) program.track();
    while (job.next_epoch()) {
        if (!is_early) program.track();
        program.run_epoch();
        end_epoch(argc - 2, argv + 2);
    }
    if (program.has_unused_parcels()) puts("a process that does not compute has unpacked");
}
