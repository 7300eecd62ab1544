// Tracks every layout through the C++ API. In each epoch it checks every item, changes them all, and rebalances.
//
//   layouts early|late SCRIPT...      tracks before the first epoch, or inside each

#include <algorithm>
#include <ductile/ductile.hpp>
#include <numeric>

#include "resize_script.h"

namespace {

using Numbers = std::vector<int64_t>;

constexpr int64_t block_items = 1001;
constexpr int64_t rows = 203;
constexpr int64_t particles = 500;
/// Their transfers take several messages.
constexpr ductile::GridShape plane{2, {431, 397}, {1, 2}, {0, 0}, 0};
constexpr ductile::MatrixShape cyclic{{450, 389}, {7, 4}, {0, 0}};
constexpr ductile::GridShape box{3, {5, 6, 2}, {1, 1, 2}, {0, 0, 0}, 1};

int64_t chosen_first(int rank, int size) { return rows * rank * rank / size / size; }

class Layouts {
public:
    Layouts(ductile::Job& job, bool is_early) : job_(job), is_early_(is_early) {}

    void track() {
        job_.track_replicated("age", age_);
        job_.track_replicated("history", history_);
        job_.track_block("block", block_, block_items, 3);
        job_.track_block("two", two_, 2);
        job_.track_block("shared", shared_, block_items);
        job_.track_weighted_partition("rows", rows, [this](int64_t row) { return weight(row); });
        job_.track_block_on("weighted", weighted_, "rows");
        job_.track_ragged("ragged", values_, offsets_, "rows");
        job_.track_chosen_partition("squares", rows, chosen_first);
        job_.track_block_on("chosen", chosen_, "squares");
        job_.track_grid("plane", plane_, plane);
        job_.track_grid("box", box_, box);
        job_.track_matrix("matrix", matrix_, cyclic);
        job_.track_items("balanced", balanced_);
        job_.track_items("routed", routed_, [this](int64_t item, int size) { return owner(item, size); });
        job_.track_packed(
            "table", [this](ductile::Packer& packer) { pack(packer); },
            [this](std::string_view parcel) { table_.emplace_back(parcel); });
    }

    void run_epoch() {
        ductile_group_comm(nullptr, &comm_);
        MPI_Comm_rank(comm_, &rank_);
        MPI_Comm_size(comm_, &size_);
        if (job_.is_fresh()) {
            for_each_item([](int64_t& item, int64_t /*identity*/) { CHECK(item == 0); });
            create();
        } else {
            check();
        }
        ++age_;
        history_ += rank_ == 0 ? "+" : "only rank 0's counts";
        for_each_item([this](int64_t& item, int64_t identity) { item = identity + age_; });
        Numbers other = block_;
        std::swap(block_, other);
        job_.rebalance();
        check_placement(true);
    }

    bool is_empty() const {
        return block_.empty() && shared_.empty() && values_.empty() && offsets_.empty() && plane_.empty() &&
               matrix_.empty() && balanced_.empty() && routed_.empty() && table_.empty();
    }

private:
    double weight(int64_t row) const { return row % 2 == age_ % 2 ? static_cast<double>(row) : 0; }
    int owner(int64_t item, int size) const { return static_cast<int>((item / 3 + age_) % size); }

    void pack(ductile::Packer& packer) {
        std::erase_if(table_, [&](const std::string& word) {
            const int to = owner(std::ssize(word), packer.new_size());
            if (to != packer.new_rank()) packer.send(to, word.data(), word.size());
            return to != packer.new_rank();
        });
    }

    void create() {
        const ductile::Range mine = job_.block_of("rows");
        for (int64_t i = 0; i < mine.count; ++i) offsets_[i + 1] = offsets_[i] + (mine.first + i) % 5;
        values_.resize(offsets_.back());
        if (rank_ != size_ - 1) return;
        balanced_.resize(particles);
        std::iota(balanced_.begin(), balanced_.end(), 0);
        routed_ = balanced_;
        for (const int64_t length : balanced_) table_.emplace_back(length, 'x');
    }

    /// Calls `visit(item, a number that identifies it)` for all that has an index.
    template <class Visit>
    void for_each_item(Visit visit) {
        const auto in_block = [&](const char* name, auto& items, int64_t width) {
            const ductile::Range mine = job_.block_of(name);
            CHECK(std::ssize(items) == mine.count * width);
            for (size_t i = 0; i < items.size(); ++i) visit(items[i], mine.first * width + i);
        };
        in_block("block", block_, 3);
        in_block("two", two_, 1);
        in_block("shared", shared_, 1);
        in_block("weighted", weighted_, 1);
        in_block("chosen", chosen_, 1);
        const ductile::Range mine = job_.block_of("ragged");
        CHECK(std::ssize(offsets_) == mine.count + 1 && std::ssize(values_) == offsets_.back());
        for (int64_t i = 0; i < mine.count; ++i) {
            for (int64_t k = offsets_[i]; k < offsets_[i + 1]; ++k)
                visit(values_[k], (mine.first + i) * 9 + k - offsets_[i]);
        }
        for_each_cell(job_.grid_of("plane"), plane, plane_, visit);
        for_each_cell(job_.grid_of("box"), box, box_, visit);
        const ductile_matrix part = job_.matrix_of("matrix");
        const auto global = [&part](int axis, int64_t local) {
            const int64_t block = cyclic.block[axis];
            return (local / block * part.ranks[axis] + part.coords[axis]) * block + local % block;
        };
        CHECK(std::ssize(matrix_) == part.count[0] * part.count[1]);
        for (int64_t i = 0; i < std::ssize(matrix_); ++i) {
            visit(matrix_[i], global(0, i % part.count[0]) * 1000 + global(1, i / part.count[0]));
        }
    }

    template <class Visit>
    static void for_each_cell(const ductile_grid& part, const ductile::GridShape& shape, Numbers& cells, Visit visit) {
        int64_t stored = 1;
        for (int axis = 0; axis < shape.dims; ++axis) {
            stored *= part.count[axis] == 0 ? 0 : part.count[axis] + int64_t{2} * shape.ghost[axis];
        }
        CHECK(std::ssize(cells) == stored);
        for (int64_t cell = 0; cell < stored; ++cell) {
            int64_t identity = 0;
            int64_t rest = cell;
            for (int level = 0; level < shape.dims; ++level) {
                const int axis = shape.column_major != 0 ? level : shape.dims - 1 - level;
                const int64_t length = part.count[axis] + int64_t{2} * shape.ghost[axis];
                identity = identity * 1000 + part.first[axis] + rest % length;
                rest /= length;
            }
            visit(cells[cell], identity);
        }
    }

    void check() {
        CHECK(age_ == job_.epoch() && history_ == std::string(age_, '+'));
        int world_size = 0;
        MPI_Comm_size(MPI_COMM_WORLD, &world_size);
        const bool is_restored = std::ssize(job_.members_joined()) == world_size && job_.members_left().empty();
        // Nobody could be asked for the weights of a restored partition that is tracked only now.
        check_placement(is_early_ || !is_restored);
    }

    void check_placement(bool is_weighed) {
        for_each_item([this](int64_t& item, int64_t identity) { CHECK(item == identity + age_); });
        CHECK(job_.block_of("chosen").first == chosen_first(rank_, size_));
        const ductile::Range mine = job_.block_of("rows");
        double own_weight = 0;
        double all_weight = 0;
        for (int64_t row = 0; row < rows; ++row) {
            const bool is_mine = row >= mine.first && row < mine.first + mine.count;
            CHECK(is_mine == (job_.rank_of("rows", row) == rank_));
            CHECK(!is_mine || offsets_[row - mine.first + 1] - offsets_[row - mine.first] == row % 5);
            all_weight += weight(row);
            own_weight += is_mine ? weight(row) : 0;
        }
        CHECK(!is_weighed || own_weight <= all_weight / size_ + rows);

        Numbers lengths;
        for (const std::string& word : table_) lengths.push_back(std::ranges::count(word, 'x'));
        CHECK(std::abs(std::ssize(balanced_) * size_ - particles) < size_);
        for (const Numbers* items : {&routed_, &lengths}) {
            CHECK(std::ranges::all_of(*items, [this](int64_t item) { return owner(item, size_) == rank_; }));
        }
        std::vector<int> seen(3 * particles);
        int64_t offset = 0;
        for (const Numbers* items : {&balanced_, &routed_, &lengths}) {
            for (const int64_t item : *items) ++seen.at(offset + item);
            offset += particles;
        }
        MPI_Allreduce(MPI_IN_PLACE, seen.data(), 3 * particles, MPI_INT, MPI_SUM, comm_);
        CHECK(std::ranges::count(seen, 1) == 3 * particles);
    }

    ductile::Job& job_;
    bool is_early_;
    MPI_Comm comm_ = MPI_COMM_NULL;
    int rank_ = 0;
    int size_ = 0;
    int age_ = 0;
    std::string history_;
    Numbers block_, two_, weighted_, chosen_, values_, offsets_, plane_, box_, matrix_, balanced_, routed_;
    std::vector<int64_t, ductile::Allocator<int64_t>> shared_;
    std::vector<std::string> table_;
};

}  // namespace

int main(int argc, char** argv) {
    ductile::Job job;
    const bool is_early = std::string_view(argv[1]) == "early";
    Layouts layouts(job, is_early);
    if (is_early) layouts.track();
    while (job.next_epoch()) {
        if (!is_early) layouts.track();
        layouts.run_epoch();
        end_epoch(argc - 2, argv + 2);
    }
    return job.has_left() && !layouts.is_empty() ? puts("a leaver still has data") : 0;
}
