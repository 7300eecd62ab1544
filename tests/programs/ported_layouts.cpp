// ported_layouts [static|resized|filled]: changes data of each layout alike at any size, for `ductile verify`; or makes
// that mistake.

#include <algorithm>
#include <cstring>
#include <ductile/ductile.hpp>
#include <map>
#include <string>
#include <vector>

namespace solver {

double next_factor() {
    static int calls = 0;
    return 1 + 0.1 * ++calls;
}

}  // namespace solver

namespace {

struct Particle {
    int id;  // Padding follows.
    double position;
    const void* owner;
};

float sum_over_ranks(float own) {
    MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    return own;
}

}  // namespace

int main(int argc, char** argv) {
    const std::string mistake = argc > 1 ? argv[1] : "";
    ductile::Job job;
    std::vector<float> grid;
    std::vector<double> matrix(mistake == "filled" ? 3 : 0);
    std::vector<Particle> particles;
    std::map<int, int> table;
    int step = 0;
    job.track_grid("grid", grid, {.dims = 2, .extent = {7, 9}, .ghost = {1, 1}});
    job.track_matrix("matrix", matrix, {.extent = {7, 5}, .block = {2, 2}});
    job.track_items("particles", particles);
    job.track_packed(
        "table",
        [&](ductile::Packer& packer) {
            for (const auto& entry : table) packer.send(entry.first % packer.new_size(), &entry, sizeof entry);
            table.clear();
        },
        [&](std::string_view parcel) {
            int entry[2];  // NOLINT(modernize-avoid-c-arrays)
            std::memcpy(entry, parcel.data(), sizeof entry);
            table[entry[0]] = entry[1];
        });
    job.track_replicated("step", step);

    while (job.next_epoch()) {
        const ductile_grid share = job.grid_of("grid");
        const ductile_matrix blocks = job.matrix_of("matrix");
        const auto global = [&](int axis, int64_t local) {
            const int64_t block = local / 2 * blocks.ranks[axis] + blocks.coords[axis];
            return static_cast<double>(block * 2 + local % 2);
        };
        if (job.is_fresh() && job.member_id() == 0) {
            for (int id = 0; id < 20; ++id) {
                particles.push_back({id, id / 3.0, nullptr});
                table[id] = 0;
            }
        }
        for (float sum = 0; step < 12 && !job.should_resize(); ++step, sum = 0) {
            const double factor = mistake == "static" ? solver::next_factor() : 1.1;
            for (int64_t y = 0; y < share.count[0]; ++y) {
                for (int64_t x = 0; x < share.count[1]; ++x) {
                    float& cell = grid[(y + 1) * (share.count[1] + 2) + x + 1];
                    sum += cell +=
                        static_cast<float>(factor * static_cast<double>((share.first[0] + y) * 9 + share.first[1] + x));
                }
            }
            sum = sum_over_ranks(sum);
            for (float& cell : grid) cell += sum / 63;
            for (int64_t at = 0; at < static_cast<int64_t>(matrix.size()); ++at) {
                matrix[at] += global(0, at % blocks.count[0]) + 10 * global(1, at / blocks.count[0]);
            }
            for (Particle& particle : particles) particle = {particle.id, particle.position * 1.01, &job};
            for (auto& entry : table) entry.second += entry.first;
            if (mistake == "resized" && step == 1) matrix.resize(matrix.size() * 2);
        }
    }
}
