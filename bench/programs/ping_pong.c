// Latency and bandwidth between two ranks. Started with one rank, it grows to two first.

#include <ductile/ductile.h>
#include <stdio.h>
#include <unistd.h>

#include "clock.h"

enum { large_bytes = 1 << 20, batches = 20 };

// The best batch, because a batch that the kernel interrupted says nothing about the transport.
static double one_way_ms(int rank, int bytes, int trips) {
    static char buffer[large_bytes];
    double best = 1e9;
    for (int batch = 0; batch < batches; ++batch) {
        const double start = now_ms();
        for (int leg = 0; leg < 2 * trips; ++leg) {
            if (leg % 2 == rank) {
                MPI_Send(buffer, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
            } else {
                MPI_Recv(buffer, bytes, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            }
        }
        const double each = (now_ms() - start) / (2 * trips);
        if (each < best) best = each;
    }
    return best;
}

int main(void) {
    ductile_init(MPI_THREAD_SINGLE);
    while (ductile_next_epoch()) {
        int rank = 0, size = 0;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        if (size == 1) {
            ductile_request_size(NULL, "2");
            while (!ductile_should_resize()) usleep(1000);
        } else {
            const double latency_us = one_way_ms(rank, 8, 2000) * 1e3;
            const double bandwidth_gb_s = large_bytes / one_way_ms(rank, large_bytes, 15) / 1e6;
            if (rank == 0) printf("latency_us=%f bandwidth_gb_s=%f\n", latency_us, bandwidth_gb_s);
        }
    }
    return ductile_finalize();
}
