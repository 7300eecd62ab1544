// Workers in separate jobs join a running server, in any order and at any size. It is plain MPI.
//
//     ductile pool start lab --hosts localhost:8
//     ductile run --pool lab -n 2 ./plain_server &         # a worker
//     ductile run --pool lab -n 1 ./plain_server 20 &      # the server, with 20 batches
//     ductile run --pool lab -n 4 ./plain_server           # another worker
//
// A worker is connected only while it hands in one batch and takes the next, so the server is free for the others.

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH_SIZE = 100000, NO_BATCH = -1 };
static const char* const service = "primes";

static int is_prime(long number) {
    for (long divisor = 2; divisor * divisor <= number; ++divisor) {
        if (number % divisor == 0) return 0;
    }
    return number > 1;
}

static void serve(long batches) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Publish_name(service, MPI_INFO_NULL, port);
    long handed_out = 0, handed_in = 0, primes = 0;
    while (handed_in < batches) {
        MPI_Comm worker;
        long found = 0;
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &worker);
        MPI_Recv(&found, 1, MPI_LONG, 0, 0, worker, MPI_STATUS_IGNORE);
        if (found != NO_BATCH) {
            primes += found;
            ++handed_in;
        }
        long batch = handed_out < batches ? handed_out++ : NO_BATCH;
        MPI_Bcast(&batch, 1, MPI_LONG, MPI_ROOT, worker);
        MPI_Comm_disconnect(&worker);
    }
    MPI_Unpublish_name(service, MPI_INFO_NULL, port);
    MPI_Close_port(port);
    printf("%ld primes below %ld\n", primes, batches * BATCH_SIZE);
}

static void work(int rank, int size) {
    char port[MPI_MAX_PORT_NAME] = "";
    if (rank == 0) MPI_Lookup_name(service, MPI_INFO_NULL, port);
    for (long found = NO_BATCH, batch = 0;;) {
        MPI_Comm server;
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &server);
        if (rank == 0) MPI_Send(&found, 1, MPI_LONG, 0, 0, server);
        MPI_Bcast(&batch, 1, MPI_LONG, 0, server);
        MPI_Comm_disconnect(&server);
        if (batch == NO_BATCH) return;

        found = 0;
        for (long i = rank; i < BATCH_SIZE; i += size) found += is_prime(batch * BATCH_SIZE + i);
        MPI_Allreduce(MPI_IN_PLACE, &found, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    }
}

int main(int argc, char** argv) {
    int rank = 0, size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc == 1) work(rank, size);
    if (argc > 1 && rank == 0) serve(strtol(argv[1], NULL, 10));
    MPI_Finalize();
    return 0;
}
