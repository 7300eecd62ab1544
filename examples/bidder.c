// Estimates pi by sampling, and bids for a pool's free slots for as long as more ranks would end the work sooner.
//
//     ductile pool start lab --hosts localhost:2
//     ductile run --pool lab -n 1..8 ./bidder &
//     ductile node add lab otherhost:4

#include <ductile/ductile.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLES_PER_STEP = 1 << 20 };
static const double resize_seconds = 0.5;

// The samples depend on their number alone, so the result does not depend on the job's sizes.
static int is_hit(uint64_t sample) {
    const double x = (double)(sample * 0xc13fa9a902a6328fU) / 0x1p64;
    const double y = (double)(sample * 0x91e10da5c79e7b1dU) / 0x1p64;
    return x * x + y * y < 1;
}

static int64_t count_hits(int64_t step, int rank, int size) {
    int64_t hits = 0;
    for (int i = rank; i < SAMPLES_PER_STEP; i += size) hits += is_hit((uint64_t)step * SAMPLES_PER_STEP + i);
    MPI_Allreduce(MPI_IN_PLACE, &hits, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    return hits;
}

static void answer_offers(int size, double seconds_left) {
    ductile_event event;
    while (ductile_next_event(&event, 0) == 1) {
        if (event.kind == DUCTILE_OFFER) {
            const double gain = seconds_left / (resize_seconds + seconds_left * size / (size + event.slots));
            printf("offered %d more: %s\n", event.slots, gain > 1 ? "bidding" : "too late to pay");
            if (gain > 1) {
                ductile_bid(event.id, event.slots, gain);
            } else {
                ductile_decline(event.id);
            }
        }
        if (event.kind == DUCTILE_GRANTED) printf("granted %d\n", event.slots);
        if (event.kind == DUCTILE_REFUSED) printf("refused: %s\n", event.text);
        if (event.kind == DUCTILE_RECLAIM) printf("giving back %d: %s\n", event.slots, event.text);
        fflush(stdout);
    }
}

int main(int argc, char** argv) {
    const int64_t steps = argc > 1 ? strtoll(argv[1], NULL, 10) : 10000;
    int64_t step = 0, hits = 0;
    int rank = 0, size = 0;
    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_replicated("step", &step, sizeof step);
    ductile_track_replicated("hits", &hits, sizeof hits);
    ductile_listen();

    while (ductile_next_epoch()) {
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        for (; step < steps && !ductile_should_resize(); ++step) {
            const double began = MPI_Wtime();
            hits += count_hits(step, rank, size);
            if (rank == 0) answer_offers(size, (MPI_Wtime() - began) * (double)(steps - step));
        }
    }
    if (!ductile_has_left() && rank == 0)
        printf("pi is about %.6f\n", 4.0 * (double)hits / (double)steps / SAMPLES_PER_STEP);
    ductile_finalize();
    return 0;
}
