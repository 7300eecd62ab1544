// move_data LAYOUT BYTES TO: resizes once with that much data, which is a C `block`, a C++ `vector`, a block-cyclic
// `matrix`, or `four` vectors. Each rank reports its peak memory as a fraction of the documented bound.

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ductile/ductile.hpp>
#include <span>

int main(int argc, char** argv) {
    if (argc != 4) return 2;
    const std::string layout = argv[1];
    const int64_t total = std::atol(argv[2]) / int64_t{sizeof(double)};
    ductile::Job job;
    ductile_block block{};
    ductile_matrix matrix{};
    std::vector<std::vector<double>> vectors(layout == "four" ? 4 : (layout == "vector" ? 1 : 0));
    for (size_t i = 0; i < vectors.size(); ++i)
        job.track_block(std::to_string(i), vectors[i], total / std::ssize(vectors));
    if (layout == "block") ductile_track_block("block", &block, total, sizeof(double));
    const auto order = static_cast<int64_t>(std::sqrt(total));
    const ductile_matrix_shape shape{{order, order}, {64, 64}, {1, 0}};
    if (layout == "matrix") ductile_track_matrix("matrix", &matrix, &shape, sizeof(double));

    const auto arrays = [&] {
        std::vector<std::span<double>> all(vectors.begin(), vectors.end());
        all.emplace_back(static_cast<double*>(block.data), block.count);
        all.emplace_back(static_cast<double*>(matrix.data), matrix.count[0] * matrix.count[1]);
        return all;
    };
    size_t old_share = 0;
    while (job.next_epoch() && job.is_fresh()) {
        for (const auto array : arrays()) {
            std::ranges::fill(array, 1.0);
            old_share += array.size_bytes();
        }
        MPI_Barrier(MPI_COMM_WORLD);
        if (job.member_id() == 0) ductile_request_size(nullptr, argv[3]);
        while (!job.should_resize()) usleep(200);
    }
    if (!job.has_left()) MPI_Barrier(MPI_COMM_WORLD);

    size_t new_share = 0;
    size_t largest = 0;
    for (const auto array : arrays()) {
        if (std::ranges::count(array, 1.0) != std::ssize(array)) ductile_abort("the data is wrong");
        new_share += array.size_bytes();
        largest = std::max(largest, array.size_bytes());
    }
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    const size_t bound = std::max(old_share, new_share) + largest + (size_t{64} << 20);
    std::printf("peak_%d=%f\n", job.member_id(),
                static_cast<double>(usage.ru_maxrss) * 1024 / static_cast<double>(bound));
    ductile_free(block.data);
    ductile_free(matrix.data);
}
