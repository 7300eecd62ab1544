// An ocean and an atmosphere, coupled at every step, that move slots to whichever half is slower.
//
//     ductile run --hosts localhost:4 --group ocean -n 2 ./coupled 500 : --group air -n 2 ./coupled 500
//
// The argument is the number of steps; a file called STOP ends the run sooner. An ocean cell costs five times as much
// as a cell of air. The result does not depend on the sizes.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <ductile/ductile.hpp>
#include <string>
#include <vector>

namespace {

constexpr int64_t cells = 2000;
constexpr long steps_per_review = 20;
// Sums of whole numbers are the same in any order, and so at any size.
constexpr double units_per_degree = 1e9;

struct Half {
    std::string name;
    int size = 0;
    double work = 0;  // Processor seconds of all its ranks.
};

// Relaxes each cell towards the other half's mean temperature, and gives the sum over these cells.
int64_t advance(std::vector<double>& temperature, int substeps, double outside) {
    int64_t sum = 0;
    for (double& cell : temperature) {
        for (int i = 0; i < substeps; ++i) cell += 1e-4 * (std::tanh(outside - cell) + 0.1 * std::sin(cell));
        sum += std::llround(cell * units_per_degree);
    }
    return sum;
}

// Moves one slot if the slower half would then still be clearly sooner done. One request names both halves, so it
// works on a full pool; and it gives sizes, not changes, so repeating it does no harm.
void balance(ductile::Job& job, Half slow, Half fast) {
    if (slow.work / slow.size < fast.work / fast.size) std::swap(slow, fast);
    if (fast.size == 1) return;
    const double then = std::max(slow.work / (slow.size + 1), fast.work / (fast.size - 1));
    if (then > 0.9 * slow.work / slow.size) return;
    job.request_size(slow.name + "=" + std::to_string(slow.size + 1) + " " + fast.name + "=" +
                     std::to_string(fast.size - 1));
}

}  // namespace

int main(int argc, char** argv) {
    ductile::Job job;
    const std::string own = job.group_name();
    const long steps = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
    if (steps < 1 || (own != "ocean" && own != "air"))
        job.abort("needs STEPS, and must run as the groups ocean and air");
    const std::string other = own == "ocean" ? "air" : "ocean";

    std::vector<double> temperature;
    double outside = 0;
    long step = 0;
    job.track_block("temperature", temperature, cells);
    job.track_replicated("outside", outside);
    job.track_replicated("step", step);

    while (job.next_epoch()) {
        MPI_Comm coupler = job.group_intercomm(other);
        const bool leads = job.rank_of_member(job.member_id()) == 0;
        if (job.is_fresh()) std::fill(temperature.begin(), temperature.end(), own == "ocean" ? 4 : 15);
        double work = 0;

        // Both halves ask once in each step, here, where neither has a message on its way to the other.
        for (int stop = 0; step < steps && stop == 0 && !job.should_resize(); ++step) {
            const std::clock_t began = std::clock();
            int64_t ours = advance(temperature, own == "ocean" ? 100 : 20, outside);
            work += static_cast<double>(std::clock() - began) / CLOCKS_PER_SEC;

            // On an intercommunicator, each side gets the other's sum.
            int64_t theirs = 0;
            MPI_Allreduce(&ours, &theirs, 1, MPI_INT64_T, MPI_SUM, coupler);
            outside = static_cast<double>(theirs) / units_per_degree / cells;
            if ((step + 1) % steps_per_review != 0) continue;

            std::array<Half, 2> halves{{{own, job.group_size(own)}, {other, job.group_size(other)}}};
            MPI_Allreduce(&work, &halves[0].work, 1, MPI_DOUBLE, MPI_SUM, job.group_comm());
            MPI_Allreduce(&work, &halves[1].work, 1, MPI_DOUBLE, MPI_SUM, coupler);
            work = 0;
            if (leads) balance(job, halves[0], halves[1]);
            stop = leads && access("STOP", F_OK) == 0 ? 1 : 0;
            MPI_Bcast(&stop, 1, MPI_INT, 0, MPI_COMM_WORLD);
        }
    }
    if (!job.has_left() && job.rank_of_member(job.member_id()) == job.group_first_rank(own)) {
        std::printf("after %ld steps the %s has %.12f degrees\n", step, other.c_str(), outside);
    }
}
