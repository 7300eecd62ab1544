// recover BYTES: holds that much tracked data and takes one snapshot. Started again from it, it says when the new
// world has passed a barrier, and ends.

#include <ductile/ductile.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    ductile_block block = {0};
    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_block("data", &block, strtol(argv[1], NULL, 10), 1);
    while (ductile_next_epoch()) {
        int rank = 0;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        if (ductile_is_fresh()) {
            memset(block.data, 1, (size_t)block.count);
            if (rank == 0) ductile_request_snapshot();
            while (!ductile_should_resize()) usleep(1000);
        } else {
            MPI_Barrier(MPI_COMM_WORLD);
            if (rank == 0) printf("running_ms=%f\n", now_ms());
        }
    }
    free(block.data);
    return ductile_finalize();
}
