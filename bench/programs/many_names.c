// many_names COUNT: the time to track that many filled arrays and to untrack them.

#include <ductile/data.h>
#include <ductile/ductile.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

int main(int argc, char** argv) {
    const int count = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1;
    ductile_block* blocks = calloc((size_t)count, sizeof *blocks);
    char name[32];
    ductile_init(MPI_THREAD_SINGLE);
    while (ductile_next_epoch()) {
        const double began = now_ms();
        for (int index = 0; index < count; ++index) {
            (void)snprintf(name, sizeof name, "array%d", index);
            blocks[index] = (ductile_block){calloc(8, 8), 0, 8};
            if (ductile_track_block(name, &blocks[index], 8, 8) != 0) ductile_abort("cannot track");
        }
        for (int index = 0; index < count; ++index) {
            (void)snprintf(name, sizeof name, "array%d", index);
            ductile_untrack(name);
            free(blocks[index].data);
        }
        printf("ms=%f\n", now_ms() - began);
    }
    free(blocks);
    return ductile_finalize();
}
