// analysis MOST_RANKS: takes the frames of the job "simulation", and sizes itself by its backlog. See simulation.c.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ductile/ductile.hpp>
#include <vector>

#include "frames.h"

namespace {

constexpr int frames_per_rank = 8;

struct Progress {
    int waiting = 0;  // So many frames of the traces.
    int analysed = 0;
    double energy = 0;
    bool has_all = false;
};

// Either job may have any size by now, so the senders say what they have.
void receive(MPI_Comm simulation, std::vector<Trace>& traces, Progress& progress) {
    int senders = 0;
    MPI_Comm_remote_size(simulation, &senders);
    std::vector<Share> shares(static_cast<size_t>(senders));
    MPI_Allgather(&senders, 0, MPI_BYTE, shares.data(), sizeof(Share), MPI_BYTE, simulation);
    std::vector<int> counts;
    std::vector<int> starts{0};
    for (const Share& share : shares) {
        counts.push_back(share.points * most_frames);
        starts.push_back(starts.back() + counts.back());
    }
    MPI_Allgatherv(&senders, 0, MPI_DOUBLE, traces.data(), counts.data(), starts.data(), MPI_DOUBLE, simulation);
    progress.waiting = shares[0].frames;
    progress.has_all = shares[0].is_last != 0;
}

// Each rank takes one frame. The sleep stands for real work.
void analyse(const std::vector<Trace>& traces, Progress& progress, int rank, int size) {
    const int taken = std::min(size, progress.waiting);
    progress.waiting -= taken;
    progress.analysed += taken;
    double energy = 0;
    for (const Trace& trace : traces) {
        const double height = rank < taken ? trace.heights[progress.waiting + rank] : 0;
        energy += height * height;
    }
    usleep(12000);
    MPI_Allreduce(MPI_IN_PLACE, &energy, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    progress.energy += energy;
}

}  // namespace

int main(int argc, char** argv) try {
    const int most_ranks = std::max(argc > 1 ? static_cast<int>(std::strtol(argv[1], nullptr, 10)) : 4, 1);
    ductile::Job job;
    std::vector<Trace> traces(point_count);
    Progress progress;
    job.track_replicated("traces", traces);
    job.track_replicated("progress", progress);
    int rank = 0;
    while (job.next_epoch()) {
        int size = 0;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        int asked = size;
        while ((progress.waiting > 0 || !progress.has_all) && !job.should_resize()) {
            if (progress.waiting == 0) {
                const ductile::Exchange simulation = job.couple("simulation");
                receive(simulation.comm(), traces, progress);
                const int wanted = std::min(1 + progress.waiting / frames_per_rank, most_ranks);
                // It shrinks only when it has far too many ranks, or it would go back and forth.
                const bool is_worth_it = wanted > asked || 2 * wanted < asked;
                if (rank == 0 && is_worth_it && !progress.has_all) job.request_size(asked = wanted);
            }
            analyse(traces, progress, rank, size);
        }
    }
    if (!job.has_left() && rank == 0) std::printf("frames %d energy %.0f\n", progress.analysed, progress.energy);
    return 0;
} catch (const std::exception& error) {
    ductile_abort(error.what());
}
