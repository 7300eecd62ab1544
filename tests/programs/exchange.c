// Neighbours swap messages of one size, and say at each epoch whether that went over TCP and was eager.
//
//     exchange STOP-FILE [SETTINGS]     SETTINGS are passed to ductile_tune in epoch 0
//
// It needs two ranks.

#include <arpa/inet.h>
#include <ductile/ductile.h>
#include <linux/tcp.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

enum { big_bytes = 1 << 20, probe_bytes = 100000, most_descriptors = 256 };
static char buffer[big_bytes];

static unsigned long long bytes_received_over_tcp(void) {
    unsigned long long total = 0;
    for (int fd = 0; fd < most_descriptors; ++fd) {
        struct tcp_info info = {0};
        socklen_t length = sizeof info;
        if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &length) == 0) total += info.tcpi_bytes_received;
    }
    return total;
}

static int uses_tcp(int rank) {
    MPI_Barrier(MPI_COMM_WORLD);
    const unsigned long long before = bytes_received_over_tcp();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) MPI_Send(buffer, big_bytes, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
    if (rank == 0) MPI_Recv(buffer, big_bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return bytes_received_over_tcp() - before >= big_bytes / 2;
}

// An eager send completes although no receive has been posted.
static int is_eager(int rank) {
    MPI_Request request = MPI_REQUEST_NULL;
    int done = 0;
    if (rank == 0) MPI_Isend(buffer, probe_bytes, MPI_CHAR, 1, 1, MPI_COMM_WORLD, &request);
    for (int round = 0; round < 20; ++round) {
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(buffer, probe_bytes, MPI_CHAR, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return done;
}

int main(int argc, char** argv) {
    ductile_init(MPI_THREAD_SINGLE);
    while (ductile_next_epoch()) {
        int rank = 0, stop = 0;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        const int tcp = uses_tcp(rank), eager = is_eager(rank);
        if (rank == 0) printf("epoch=%d tcp=%d eager=%d pid=%d\n", ductile_epoch(), tcp, eager, getpid());
        fflush(stdout);
        if (rank == 0 && argc > 2 && ductile_is_fresh()) ductile_tune(argv[2]);
        while (!stop && !ductile_should_resize()) {
            stop = access(argv[1], F_OK) == 0;
            MPI_Bcast(&stop, 1, MPI_INT, 0, MPI_COMM_WORLD);
            // Slower by far over TCP, so that a search has a winner on a busy machine too.
            usleep(rank == 0 && !tcp ? 2000 : 40000 * tcp);
        }
    }
    return ductile_finalize();
}
