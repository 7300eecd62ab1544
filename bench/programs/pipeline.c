// pipeline STOP-FILE: rank 0 makes 32 KiB items and rank 1 uses them. Their costs vary in bursts that are out of step,
// so a send that waits for its receive holds both to the slower one's pace. Rank 0 reports its steps per second in
// the last epoch.

#include <ductile/ductile.h>
#include <stdio.h>
#include <unistd.h>

#include "clock.h"

enum { item_bytes = 32 << 10, burst_steps = 4, steps_between_checks = 256 };

static void work(double milliseconds) {
    for (const double end = now_ms() + milliseconds; now_ms() < end;) continue;
}

int main(int argc, char** argv) {
    if (argc != 2) return 2;
    static char item[item_bytes];
    ductile_init(MPI_THREAD_SINGLE);
    while (ductile_next_epoch()) {
        int rank = 0, stop = 0;
        long step = 0;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        const double began = now_ms();
        for (; !stop && !ductile_should_resize(); ++step) {
            if (rank == 1) MPI_Recv(item, item_bytes, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            work(step / burst_steps % 2 == rank ? 0.2 : 0.02);
            if (rank == 0) MPI_Send(item, item_bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
            if (step % steps_between_checks != 0) continue;
            stop = access(argv[1], F_OK) == 0;
            MPI_Bcast(&stop, 1, MPI_INT, 1, MPI_COMM_WORLD);
        }
        if (stop && rank == 0) printf("rate=%f\n", (double)step / (now_ms() - began) * 1e3);
    }
    return ductile_finalize();
}
