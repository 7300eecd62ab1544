// same_size_pause BYTES: crosses to a new epoch of the same size, with that much data from ductile_alloc, and reports
// the pause as grow_pause does.

#include <ductile/ductile.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    ductile_block block = {0};
    double stopped = 0;
    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_block("data", &block, strtol(argv[1], NULL, 10), 1);
    ductile_track_replicated("stopped", &stopped, sizeof stopped);
    while (ductile_next_epoch()) {
        if (ductile_is_fresh()) {
            free(block.data);
            block.data = ductile_alloc((size_t)block.count);
            memset(block.data, 1, (size_t)block.count);
            MPI_Barrier(MPI_COMM_WORLD);
            if (ductile_member_id() == 0) ductile_tune("transport=shm");
            do {
                usleep(200);
                stopped = now_ms();
            } while (!ductile_should_resize());
        } else {
            MPI_Barrier(MPI_COMM_WORLD);
            if (ductile_member_id() == 0) printf("pause_ms=%f\n", now_ms() - stopped);

            // The first pass over the data maps its pages into this process, which is no part of the pause.
            const double began = now_ms();
            if (memchr(block.data, 0, (size_t)block.count)) ductile_abort("the data is wrong");
            if (ductile_member_id() == 0) printf("first_pass_ms=%f\n", now_ms() - began);
        }
    }
    ductile_free(block.data);
    return ductile_finalize();
}
