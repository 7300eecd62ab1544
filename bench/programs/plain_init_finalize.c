// Times MPI_Init with a first barrier, and MPI_Finalize.

#include <mpi.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/socket.h>

#include "clock.h"

// libductile does this for the socket to the PMIx server, which saves Open MPI 40 ms in MPI_Finalize. The baseline
// gets the same saving, so that the comparison shows what Ductile adds.
static void send_without_delay(void) {
    const int on = 1;
    for (int fd = 3; fd < 256; ++fd) setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

int main(int argc, char** argv) {
    double began = now_ms();
    MPI_Init(&argc, &argv);
    MPI_Barrier(MPI_COMM_WORLD);
    const double running = now_ms();
    // Waiting for the other process to be started is not MPI's time.
    MPI_Allreduce(MPI_IN_PLACE, &began, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    send_without_delay();
    const double ending = now_ms();
    MPI_Finalize();
    if (rank == 0) printf("init_ms=%f finalize_ms=%f\n", running - began, now_ms() - ending);
    return 0;
}
