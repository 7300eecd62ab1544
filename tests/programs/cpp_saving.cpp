// Saves and loads through the C++ calls. Its argument names one of the cases in main.
#include <array>
#include <complex>
#include <ductile/ductile.hpp>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "resizing.h"

namespace {

constexpr int total = 7;

// What Ductile needs of std::mdspan, in Fortran's order.
struct Columns {
    float* cells;
    size_t rows;

    static constexpr size_t rank() { return 2; }
    size_t extent(size_t dim) const { return dim == 0 ? rows : 2; }
    size_t stride(size_t dim) const { return dim == 0 ? 1 : rows; }
    float* data_handle() const { return cells; }
};

struct Settings {
    int64_t round;
    double scale;
};

void arrays(ductile::Job& job) {
    const int first = total * world_rank() / world_size();
    const auto count = static_cast<size_t>(total * (world_rank() + 1) / world_size() - first);
    std::vector<int> ids;
    for (int id = total - world_rank(); id > 0; id -= world_size()) ids.push_back(id);

    std::vector<double> framed((count + 2) * 4, -1);
    std::vector<int16_t> faces(count + 1);
    std::vector<std::complex<double>> padded(count + 1);
    std::vector<float> columns(2 * count);
    std::vector<std::array<double, 3>> positions(ids.size());
    int table[2][3][2] = {};  // NOLINT(modernize-avoid-c-arrays): under test
    Settings settings{};
    job.save_and_load([&] {
        job.carry("framed", ductile::View(framed.data(), {count + 2, 4}), {first, -1}, {1, 1});
        job.carry("faces", faces, first);
        job.carry("padded", std::span(padded).subspan(1), std::array{first});
        job.carry("columns", Columns{columns.data(), count}, {first, size_t{0}});
        job.carry_ids("positions", positions, ids);
        job.carry("table", table);
        job.carry("settings", settings);
    });

    const auto holds = [&](auto& cell, auto value) {
        if (job.is_fresh()) cell = static_cast<std::decay_t<decltype(cell)>>(value);
        return cell == static_cast<std::decay_t<decltype(cell)>>(value);
    };
    for (size_t i = 0; i < count; ++i) {
        const int global = first + static_cast<int>(i);
        EXPECT(holds(framed[4 * i + 5], global) && holds(framed[4 * i + 6], 10 + global) && framed[4 * i + 7] == -1);
        EXPECT(holds(faces[i], global) && holds(faces[i + 1], global + 1));
        EXPECT(holds(padded[i + 1], std::complex<double>(global, 1)));
        EXPECT(holds(columns[i], global) && holds(columns[count + i], -global));
    }
    for (size_t i = 0; i < ids.size(); ++i) EXPECT(holds(positions[i][2], ids[i]));
    EXPECT(holds(table[1][2][0], 5) && holds(settings.scale, 2.5));
    if (!job.is_fresh()) {
        const double from = first + 1;
        const double to = from + static_cast<double>(count);
        const std::vector<int64_t> near = job.ids_within("positions", {from}, {to}, 2 * sizeof(double));
        EXPECT(near.size() == count && near.front() == first + 1);
        const ductile_region region{1, &from, &to, 2 * sizeof(double)};
        ductile_list found{};
        EXPECT(ductile_load_within("positions", &found, sizeof positions[0], &region) == 0);
        EXPECT(found.count == std::ssize(near) && static_cast<double*>(found.data)[5] == from + 1);
        free(found.data);
        const std::vector<ductile::Range> box = job.saved_box("framed");
        EXPECT(box.size() == 2 && box[0].count == total && box[1].first == -1 && job.saved_box("table").size() == 3);
    }
    if (world_rank() == 0) printf("checked %d\n", world_size());
    fflush(stdout);
    if (job.epoch() < 2) resize_to(job.epoch() == 0 ? "3" : "2");
}

void throws(ductile::Job& job) {
    bool was_called = false;
    job.on_save([&] {
        was_called = true;
        throw std::runtime_error("the solver is in mid-step");
    });
    job.request_size(2);
    for (; !was_called; usleep(1000)) EXPECT(!job.should_resize());
    puts("goes on");
}

void in_c(ductile::Job& job) {
    int64_t epoch = 0;
    const auto carry_all = [](void* value) {
        const int64_t id = 0;
        return ductile_carry_ids("epoch", value, sizeof id, &id, 1);
    };
    EXPECT(ductile_save_and_load(carry_all, &epoch) == 0 && epoch == job.epoch());
    if (world_rank() == 0) printf("checked %d\n", world_size());
    if (++epoch == 1) resize_to("2");
}

void other_type(ductile::Job& job) {
    job.on_save([&job] { job.put("u", std::vector{1.0, 2.0}); });
    if (job.is_fresh()) return resize_to("2");
    std::vector<int64_t> whole(2);
    try {
        job.get("u", whole);
    } catch (const ductile::Exception& error) {
        if (world_rank() == 0) puts(error.what());
    }
    job.untrack("u");
}

}  // namespace

int main(int argc, char** argv) {
    const std::string name = argc > 1 ? argv[1] : "";
    ductile::Job job;
    while (job.next_epoch()) {
        if (name == "arrays") arrays(job);
        if (name == "throws") throws(job);
        if (name == "in_c") in_c(job);
        if (name == "other_type") other_type(job);
    }
}
