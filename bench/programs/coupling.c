// What coupling costs.
//
//     coupling idle PEER              times a couple and uncouple, and a barrier over both jobs
//     coupling steady PEER            reports the time that it loses while its peer resizes, between two exchanges
//     coupling resizing PEER BYTES    that peer, which goes between one rank and two with so much data
//
// With "group" for PEER, the last two are groups of one job.

#include <ductile/ductile.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"

enum { idle_rounds = 2000, warm_exchanges = 3 };

static int is_first_of_group(void) {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank == ductile_group_first_rank(NULL);
}

static void time_idle_exchanges(const char* peer) {
    MPI_Comm comm;
    ductile_next_epoch();
    ductile_couple(peer, &comm);
    for (int i = 0; i < idle_rounds; ++i) MPI_Barrier(comm);
    const double began = now_ms();
    for (int i = 0; i < idle_rounds; ++i) MPI_Barrier(comm);
    const double between = now_ms();
    for (int i = 0; i < idle_rounds; ++i) {
        ductile_uncouple(peer);
        ductile_couple(peer, &comm);
    }
    const double ended = now_ms();
    ductile_uncouple(peer);
    const double per_round = 1e3 / idle_rounds;
    if (is_first_of_group())
        printf("barrier_us=%f exchange_us=%f\n", (between - began) * per_round, (ended - between) * per_round);
}

static void meet(MPI_Comm other) {
    int one = 1, size = 0;
    MPI_Allreduce(&one, &size, 1, MPI_INT, MPI_SUM, other);
}

static MPI_Comm begin_exchange(const char* peer, const char* other_group) {
    MPI_Comm comm;
    strcmp(peer, "group") == 0 ? ductile_group_intercomm(other_group, &comm) : ductile_couple(peer, &comm);
    return comm;
}

// All its time in Ductile and MPI counts as lost, from the last exchange before the resize to the end of the next. Its
// steps are sleeps, so that the cores are the peer's. It goes to that exchange once the peer has come to it.
static void stay(const char* peer) {
    const int is_group = strcmp(peer, "group") == 0;
    double lost = 0;
    int exchanges = 0;
    for (double since = now_ms(); exchanges <= warm_exchanges && ductile_next_epoch();) {
        while (exchanges <= warm_exchanges && !ductile_should_resize()) {
            const int is_warm = exchanges == warm_exchanges;
            if (!is_warm || access("resized", F_OK) == 0) {
                meet(begin_exchange(peer, "resizing"));
                if (!is_group) ductile_uncouple(peer);
                ++exchanges;
            }
            if (is_warm) lost += now_ms() - since;
            usleep(1000);
            since = now_ms();
        }
    }
    printf("lost_ms=%f\n", lost);
}

static void resize(const char* peer, long bytes) {
    const int is_group = strcmp(peer, "group") == 0;
    ductile_block block = {0};
    ductile_track_block("data", &block, bytes, 1);
    while (ductile_next_epoch()) {
        if (ductile_is_fresh()) memset(block.data, 1, (size_t)block.count);
        if (!ductile_is_fresh()) fclose(fopen("resized", "w"));
        for (int i = 0; i < (ductile_is_fresh() ? warm_exchanges : 1); ++i) {
            ductile_should_resize();
            meet(begin_exchange(peer, "steady"));
            if (!is_group) ductile_uncouple(peer);
        }
        if (!ductile_is_fresh()) continue;
        if (is_first_of_group()) ductile_request_size(NULL, ductile_group_size(NULL) == 1 ? "2" : "1");
        while (!ductile_should_resize()) usleep(1000);
    }
    free(block.data);
}

int main(int argc, char** argv) {
    if (argc < 3) return 2;
    ductile_init(MPI_THREAD_SINGLE);
    if (strcmp(argv[1], "idle") == 0) time_idle_exchanges(argv[2]);
    if (strcmp(argv[1], "steady") == 0) stay(argv[2]);
    if (strcmp(argv[1], "resizing") == 0) resize(argv[2], strtol(argv[3], NULL, 10));
    return ductile_finalize();
}
