// grow_pause BYTES: grows from one rank to two with that much tracked data, and reports the pause as the program
// feels it: from the call that answers "resize" until the new world has passed a barrier.

#include <ductile/ductile.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"

// The transports that libductile has named for this epoch, so that a baseline can be given the same.
static void print_settings(void) {
    const char* names[] = {"OMPI_MCA_pml", "OMPI_MCA_btl", "OMPI_MCA_mtl"};
    for (size_t i = 0; i < sizeof names / sizeof *names; ++i) {
        if (getenv(names[i])) printf("setting %s %s\n", names[i], getenv(names[i]));
    }
}

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    ductile_block block = {0};
    double stopped = 0;
    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_block("data", &block, strtol(argv[1], NULL, 10), 1);
    ductile_track_replicated("stopped", &stopped, sizeof stopped);
    while (ductile_next_epoch()) {
        if (ductile_is_fresh()) {
            memset(block.data, 1, (size_t)block.count);
            ductile_request_size(NULL, "2");
            do {
                usleep(200);
                stopped = now_ms();
            } while (!ductile_should_resize());
        } else {
            MPI_Barrier(MPI_COMM_WORLD);
            if (ductile_previous_rank() != 0) continue;
            printf("pause_ms=%f\n", now_ms() - stopped);
            print_settings();
        }
    }
    free(block.data);
    return ductile_finalize();
}
