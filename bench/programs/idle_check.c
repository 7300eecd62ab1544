// idle_check CALLS: the cost of ductile_should_resize with nothing pending.

#include <ductile/ductile.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "clock.h"

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    const long calls = strtol(argv[1], NULL, 10);
    ductile_init(MPI_THREAD_SINGLE);
    while (ductile_next_epoch()) {
        const double start = now_ms();
        getppid();  // Marks the loop in a trace of system calls.
        for (long call = 0; call < calls; ++call) {
            if (ductile_should_resize()) ductile_abort("nobody asked for a resize");
        }
        getppid();
        const double elapsed = now_ms() - start;
        if (ductile_member_id() == 0) printf("call_ns=%f\n", elapsed * 1e6 / (double)calls);
    }
    return ductile_finalize();
}
