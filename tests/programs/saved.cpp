// saved CASE SCRIPT...: owns its arrays, cuts them anew in each epoch, and checks every cell that it loads. The case
// `right` makes no mistake; each other makes the one of its name. SCRIPT is as in resize_script.h.

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "resize_script.h"

namespace {

using Cell = std::array<int64_t, 8>;
using Value = std::array<uint8_t, 11>;  // Of no convenient size, so that messages end inside cells.

std::string mistake;
int rank = 0;
int size = 1;
int version = 0;  // All values change with it.

Value value_of(const Cell& cell) {
    uint64_t hash = version;
    for (const int64_t index : cell) hash = (hash + static_cast<uint64_t>(index) + 1) * 0x9e3779b97f4a7c15U;
    Value value{};
    for (size_t at = 0; at < value.size(); ++at) value.at(at) = static_cast<uint8_t>(hash >> (5 * at + 6));
    return value;
}

struct Tile {
    std::string name;
    ductile_box own{};
    ductile_box wanted{};
    std::vector<Value> values;

    /// Calls `visit(cell, value, whether it is in box)` for all that is stored.
    void for_each(const ductile_box& box, const std::function<void(const Cell&, Value&, bool)>& visit) {
        for (int64_t position = 0; position < std::ssize(values); ++position) {
            Cell cell{};
            bool is_inside = true;
            int64_t rest = position;
            for (int level = 0; level < box.dims; ++level) {
                const int axis = box.column_major != 0 ? level : box.dims - 1 - level;
                const int64_t index = cell.at(axis) = box.stored_first[axis] + rest % box.stored_count[axis];
                rest /= box.stored_count[axis];
                is_inside = is_inside && index >= box.first[axis] && index < box.first[axis] + box.count[axis];
            }
            visit(cell, values[position], is_inside);
        }
    }
};

struct Particles {
    std::vector<int64_t> ids;
    std::vector<Value> values;
};

std::vector<Tile> tiles;
std::array<Particles, 2> particles;

/// Cuts the domain at random, alike on all ranks, and keeps this rank's tiles. They put `overlap` more cells at their
/// upper ends, as shared faces, and want one ghost cell all round.
void add_tiles(const std::string& name, const ductile_box& domain, int count, int64_t overlap, std::mt19937& random) {
    std::vector<ductile_box> boxes{domain};
    while (std::ssize(boxes) < count) {
        const size_t chosen = random() % boxes.size();
        const size_t axis = random() % domain.dims;
        if (boxes[chosen].count[axis] < 2) continue;
        ductile_box upper = boxes[chosen];
        const auto lower = static_cast<int64_t>(1 + random() % (upper.count[axis] - 1));
        boxes[chosen].count[axis] = lower;
        upper.first[axis] += lower;
        upper.count[axis] -= lower;
        boxes.push_back(upper);
    }
    for (ductile_box& box : boxes) {
        box.column_major = static_cast<int>(random() % 2);
        if (static_cast<int>(random() % size) != rank) continue;
        Tile tile{name, box, box};
        size_t cells = 1;
        for (int axis = 0; axis < box.dims; ++axis) {
            const int64_t end = box.first[axis] + box.count[axis];
            const int64_t domains_end = domain.first[axis] + domain.count[axis];
            const int64_t ghost = axis < 3 ? 1 : 0;
            tile.own.count[axis] = std::min(end + overlap, domains_end) - box.first[axis];
            tile.wanted.first[axis] = std::max(box.first[axis] - ghost, domain.first[axis]);
            tile.wanted.count[axis] = std::min(end + ghost, domains_end) - tile.wanted.first[axis];
            tile.own.stored_first[axis] = tile.wanted.stored_first[axis] = box.first[axis] - ghost;
            cells *= tile.own.stored_count[axis] = tile.wanted.stored_count[axis] = box.count[axis] + 2 * ghost;
        }
        tile.values.resize(cells);
        tiles.push_back(std::move(tile));
    }
}

constexpr ductile_box volume{3, {-7, 0, 1'000'000'000'000}, {30, 21, 17}};

void decompose() {
    std::mt19937 random(ductile_epoch() + 1);
    tiles.clear();
    add_tiles("volume", volume, 25, 0, random);
    add_tiles("faces", {2, {1, 1}, {41, 23}}, 9, 1, random);
    add_tiles("eight", {8, {-1, 0, 1, 2, 3, 4, 5, 6}, {2, 3, 2, 2, 3, 2, 2, 3}}, 7, 0, random);
    add_tiles("long", {1, {0}, {mistake == "right" ? 100'000 : 100}}, size, 0, random);
    add_tiles("alone", {1, {5}, {1}}, 1, 0, random);

    // Every seventh is on two ranks, or twice on one.
    particles = {};
    for (int64_t number = 0; number < (mistake == "right" ? 70'000 : 50); ++number) {
        const int64_t id = number % 3 == 0 ? -number * 1'000'000'007 : number;
        for (int copy = 0; copy < (number % 7 == 0 ? 2 : 1); ++copy) {
            const size_t place = random() % (2 * static_cast<size_t>(size));
            if (static_cast<int>(place / 2) == rank) particles.at(place % 2).ids.push_back(id);
        }
    }
    for (Particles& some : particles) {
        std::ranges::shuffle(some.ids, random);
        some.values.resize(some.ids.size());
    }
}

void compute() {
    ++version;
    for (Tile& tile : tiles) {
        tile.for_each(tile.own,
                      [](const Cell& cell, Value& value, bool is_own) { value = is_own ? value_of(cell) : Value{}; });
    }
    for (Particles& some : particles) {
        std::ranges::transform(some.ids, some.values.begin(), [](int64_t id) { return value_of({id}); });
    }
}

int save_wrongly() {
    const ductile_box cell{2, {3, -4}, {1, 1}};
    const ductile_box outside{1, {0}, {3}, {1}, {5}};
    const ductile_box far{1, {int64_t{1} << 60}, {2}};
    const int64_t id = 77;
    const std::array<int, 5> ranks{rank};
    if (mistake == "cells_differ") ductile_put_box("shared", &rank, sizeof rank, &cell);
    if (mistake == "ids_differ") ductile_put_ids("shared", &rank, sizeof rank, &id, 1);
    if (mistake == "sizes_differ") ductile_put_box("shared", ranks.data(), rank + 1, &cell);
    if (mistake == "outside" && rank == 1) CHECK(ductile_put_box("shared", ranks.data(), 4, &outside) < 0);
    if (mistake == "tracked") ductile_put_ids("version", &rank, sizeof rank, &id, 1);
    if (mistake == "get_inside") ductile_get_ids("shared", &rank, sizeof rank, &id, 1);
    if (mistake == "far") ductile_put_box("shared", ranks.data(), 4, &far);
    if (mistake == "reenters") ductile_should_resize();
    return mistake == "fails" && rank == 1 ? 5 : 0;
}

int save(void* calls) {
    ++*static_cast<int*>(calls);
    CHECK(ductile_is_saving() == 1);
    for (const Tile& tile : tiles) ductile_put_box(tile.name.c_str(), tile.values.data(), sizeof(Value), &tile.own);
    for (Particles& some : particles) {
        ductile_carry_ids("particles", some.values.data(), sizeof(Value), some.ids.data(), std::ssize(some.ids));
    }
    const ductile_box none{.dims = 2};
    if (rank == size - 1) ductile_put_box("empty", nullptr, 1, &none);
    if (std::ranges::count(tiles, "alone", &Tile::name) == 0) ductile_put_ids("alone", nullptr, 3, nullptr, 0);
    int sum = 0;
    MPI_Comm group = MPI_COMM_NULL;
    ductile_group_comm(nullptr, &group);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, group);
    const ductile_box one{1, {0}, {1}};
    ductile_put_box("everywhere", &sum, sizeof sum, &one);
    return save_wrongly();
}

void load_wrongly() {
    static std::array<Value, 100> values;
    const ductile_box beyond{3, {22, 20, 1'000'000'000'016}, {2, 1, 1}};
    const int64_t id = 3;
    if (rank != size - 1) return;
    if (mistake == "missing_cell") ductile_get_box("volume", values.data(), sizeof(Value), &beyond);
    if (mistake == "missing_id") ductile_get_ids("particles", values.data(), sizeof(Value), &id, 1);
    if (mistake == "missing_name") ductile_get_ids("particle", values.data(), sizeof(Value), &id, 1);
    if (mistake == "other_size") ductile_get_box("volume", values.data(), 8, &beyond);
    if (mistake == "put_outside") ductile_put_ids("particles", values.data(), sizeof(Value), &id, 1);
}

void load() {
    if (mistake == "part_of_boxes" || mistake == "untracks")
        std::erase_if(tiles, [](auto& t) { return t.name == "long"; });
    if (mistake == "part_of_ids") particles[0] = {};
    for (Tile& tile : tiles) ductile_get_box(tile.name.c_str(), tile.values.data(), sizeof(Value), &tile.wanted);
    for (Particles& some : particles) {
        std::vector<int64_t> scratch = some.ids;
        ductile_get_ids("particles", some.values.data(), sizeof(Value), scratch.data(), std::ssize(scratch));
        std::ranges::fill(scratch, 1);
    }
    std::array<Value, 99> most{};
    const ductile_box all_but_last{1, {0}, {most.size()}};
    if (mistake == "part_of_boxes") ductile_get_box("long", most.data(), sizeof(Value), &all_but_last);
    if (mistake == "untracks") ductile_untrack("long");
    if (mistake == "untracks_early") ductile_untrack("volume");
    load_wrongly();
    if (mistake == "no_load") return;
    ductile_load();

    for (Tile& tile : tiles) {
        tile.for_each(tile.wanted, [](const Cell& cell, const Value& value, bool is_wanted) {
            CHECK(value == (is_wanted ? value_of(cell) : Value{}));
        });
    }
    for (const Particles& some : particles) {
        for (size_t at = 0; at < some.ids.size(); ++at) CHECK(some.values[at] == value_of({some.ids[at]}));
    }

    ductile_box bounds{};
    ductile_saved_box("empty", &bounds);
    CHECK(bounds.dims == 2 && bounds.count[0] == 0);
    ductile_saved_box("volume", &bounds);
    CHECK(bounds.dims == 3 && std::ranges::equal(bounds.first, volume.first) &&
          std::ranges::equal(bounds.count, volume.count));
    if (mistake == "forgets") return;

    // A further load, also of cells that have been loaded before.
    Value corner{};
    int sum = -1;
    std::ranges::fill(bounds.count, 1);
    ductile_get_box("volume", &corner, sizeof corner, &bounds);
    ductile_saved_box("everywhere", &bounds);
    ductile_get_box("everywhere", &sum, sizeof sum, &bounds);
    ductile_load();
    CHECK(corner == value_of({volume.first[0], volume.first[1], volume.first[2]}) && sum >= 0);
}

constexpr ductile_box first_cell{1, {0}, {1}};

int carry_unknown(void* /*context*/) {
    ductile_set_error_mode(DUCTILE_ERRORS_RETURN);
    return ductile_carry_box(ductile_is_saving() == 1 ? "known" : "unknown", &version, sizeof version, &first_cell);
}

}  // namespace

int main(int argc, char** argv) {
    mistake = argv[1];
    int calls = 0;
    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_replicated("version", &version, sizeof version);
    ductile_on_save(save, &calls);
    while (ductile_next_epoch() != 0) {
        MPI_Comm group = MPI_COMM_NULL;
        ductile_group_comm(nullptr, &group);
        MPI_Comm_rank(group, &rank);
        MPI_Comm_size(group, &size);
        if (mistake == "no_hook" && rank == 1) ductile_on_save(nullptr, nullptr);
        decompose();
        if (mistake == "hook_fails_to_get") ductile_save_and_load(carry_unknown, nullptr);
        if (ductile_is_fresh() == 0) load();
        compute();
        calls = 0;
        end_epoch(argc - 2, argv + 2);
        if (mistake == "gets_late") ductile_get_box("long", tiles[0].values.data(), sizeof(Value), &first_cell);
        CHECK(mistake == "hook_fails_to_get" || (calls > 0) == (ductile_epoch() < argc - 2));
    }
    return ductile_finalize();
}
