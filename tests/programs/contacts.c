// In each epoch every rank talks to every other.
//
//     contacts SIZE...     the sizes to go through

#include "all_to_all.h"
#include "resizing.h"

int main(int argc, char** argv) {
    ductile_init(MPI_THREAD_SINGLE);
    while (ductile_next_epoch()) {
        greet_everybody();
        printf("epoch %d of %d\n", ductile_epoch(), world_size());
        fflush(stdout);
        if (ductile_epoch() + 1 < argc) resize_to(argv[ductile_epoch() + 1]);
    }
    return ductile_finalize();
}
