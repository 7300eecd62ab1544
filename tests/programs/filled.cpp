// Fills its arrays and then tracks them, as programs do that were written without Ductile. It starts on one rank.
//
//   filled early|late SCRIPT...      before the first epoch, or inside each; newcomers do the same
//   filled MISTAKE

#include <algorithm>
#include <ductile/ductile.hpp>
#include <span>

#include "resize_script.h"

// NOLINTBEGIN(cppcoreguidelines-no-malloc): the C API asks for it

namespace {

using Numbers = std::vector<int64_t>;

constexpr int64_t total = 8;
constexpr int64_t large = 1 << 20;
constexpr size_t item = sizeof(int64_t);
constexpr ductile::GridShape grid_shape{2, {4, 3}, {1, 1}, {}, 0};
constexpr ductile::MatrixShape matrix_shape{{4, 3}, {1, 1}, {}};

int64_t* copy_of(const Numbers& numbers) {
    return static_cast<int64_t*>(memcpy(malloc(numbers.size() * item), numbers.data(), numbers.size() * item));
}

bool is_all(const void* data, int64_t count, int64_t value) {
    return std::ranges::count(std::span(static_cast<const int64_t*>(data), count), value) == count;
}

struct Arrays {
    Numbers block, follower, values, offsets, grid, matrix;
    ductile_block c_block{}, c_large{}, c_small{}, c_shared{}, c_afterwards{};
    ductile_ragged c_rows{};
    ductile_grid c_grid{};
    ductile_matrix c_matrix{};

    void fill_and_track(ductile::Job& job, int64_t value) {
        block = follower = values = Numbers(total, value);
        offsets = {0, 1, 2, 3, 4, 5, 6, 7, 8};
        grid = Numbers(30, value);
        matrix = Numbers(12, value);
        c_block = {copy_of(block), 0, total};
        c_large = {copy_of(Numbers(large, value)), 0, large};
        c_small = {copy_of({value, value}), 0, 2};
        c_shared.data = memcpy(ductile_alloc(total * item), block.data(), total * item);
        c_rows = {copy_of(values), copy_of(offsets), 0, total};
        c_grid = {copy_of(grid), {}, {4, 3}, {}, {}};
        c_matrix = {copy_of(matrix), {4, 3}, {}, {}};
        job.track_partition("rows", total);
        job.track_block("block", block, total);
        job.track_block_on("follower", follower, "rows");
        job.track_ragged("ragged", values, offsets, "rows");
        job.track_grid("grid", grid, grid_shape);
        job.track_matrix("matrix", matrix, matrix_shape);
        ductile_track_block("c_block", &c_block, total, item);
        ductile_track_block("c_large", &c_large, large, item);
        ductile_track_block("c_small", &c_small, 2, item);
        ductile_track_block("c_shared", &c_shared, total, item);
        ductile_track_ragged("c_rows", &c_rows, "rows", item);
        ductile_track_grid("c_grid", &c_grid, &grid_shape, item);
        ductile_track_matrix("c_matrix", &c_matrix, &matrix_shape, item);
        ductile_track_block("c_afterwards", &c_afterwards, total, item);
        free(std::exchange(c_afterwards.data, copy_of(Numbers(total, 7))));
    }

    void check(const ductile::Job& job) const {
        for (const Numbers* numbers : {&block, &follower, &values, &grid, &matrix}) {
            CHECK(!numbers->empty() && is_all(numbers->data(), std::ssize(*numbers), 7));
        }
        CHECK(offsets.back() == job.block_of("rows").count && c_rows.offsets[c_rows.count] == c_rows.count);
        for (const ductile_block& c : {c_block, c_large, c_small, c_shared, c_afterwards})
            CHECK(is_all(c.data, c.count, 7));
        CHECK(is_all(c_rows.data, c_rows.count, 7) && is_all(c_grid.data, std::ssize(grid), 7));
        CHECK(is_all(c_matrix.data, std::ssize(matrix), 7));
    }
};

/// Structs that only look filled.
void expect_zeros(ductile::Job& job) {
    const auto track = [](const char* name, ductile_block& block) {
        const void* const before = block.data;
        ductile_track_block(name, &block, total, item);
        CHECK(is_all(block.data, total, 0));
        memset(block.data, 1, total * item);
        return block.data != before;
    };
    CHECK(job.next_epoch());
    int64_t on_stack[total] = {1};
    static ductile_block wild, stack, freed, copy;
    memset(&wild, 0x50, sizeof wild);
    stack = {on_stack, 0, total};
    CHECK(track("wild", wild) && track("stack", stack));
    copy = wild;
    CHECK(track("copy", copy));
    freed = {copy_of(Numbers(total, 7)), 0, total};
    free(freed.data);
    track("freed", freed);
    job.untrack("copy");
    free(copy.data);
    track("copy", copy);
}

void make_mistake(ductile::Job& job, std::string_view mistake) {
    static Numbers five(5, 7);
    static Numbers offsets;
    static ductile_block block{copy_of(five), 0, 5};
    if (mistake == "early_vector") job.track_block("u", five, total);
    if (mistake == "early_struct") ductile_track_block("u", &block, total, item);
    CHECK(job.next_epoch());
    job.track_partition("rows", total);
    if (mistake == "vector") job.track_block("u", five, total);
    if (mistake == "struct") ductile_track_block("u", &block, total, item);
    if (mistake == "no_offsets") job.track_ragged("u", five, offsets, "rows");
    block.count = 0;
    if (mistake == "no_count") ductile_track_block("u", &block, 5, item);
}

}  // namespace

int main(int argc, char** argv) {
    ductile::Job job;
    ductile_set_error_mode(DUCTILE_ERRORS_ARE_FATAL);
    const std::string_view mode = argv[1];
    if (mode != "early" && mode != "late") {
        mode == "unfilled" ? expect_zeros(job) : make_mistake(job, mode);
        return 0;
    }
    static Arrays arrays;
    const int64_t value = access("started", F_OK) == 0 ? -1 : 7;
    if (mode == "early") arrays.fill_and_track(job, value);
    for (bool is_first = true; job.next_epoch(); is_first = false) {
        if (mode == "late" && is_first) arrays.fill_and_track(job, value);
        arrays.check(job);
        fclose(fopen("started", "w"));
        end_epoch(argc - 2, argv + 2);
    }
}

// NOLINTEND(cppcoreguidelines-no-malloc)
