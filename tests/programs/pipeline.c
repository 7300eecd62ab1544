// Rank 0 receives in each step what rank 1 has sent in the step before, until the file "stop" exists.
//
//     pipeline WAY...
//
// The words say what becomes of the message that is on its way when the loop ends:
//     drain   it is received after the loop       keep    it is received in the next epoch
//     forget  the next epoch does not expect it   own     it is on a communicator that lasts for one epoch
//     ask     leavers ask whether they are

#include <string.h>

#include "resizing.h"

enum { tag = 7 };

static char** ways;
static struct { long sent, received; } counts;

static int has(const char* name) {
    for (char** way = ways; *way != NULL; ++way) {
        if (strcmp(*way, name) == 0) return 1;
    }
    return 0;
}

static void receive(MPI_Comm comm) {
    if (counts.received == counts.sent) return;
    long number = 0;
    if (world_rank() == 0) MPI_Recv(&number, 1, MPI_LONG, 1, tag, comm, MPI_STATUS_IGNORE);
    EXPECT(world_rank() != 0 || number == counts.received || has("forget"));
    ++counts.received;
}

static int is_stopped(void) {
    int exists = access("stop", F_OK) == 0;
    MPI_Bcast(&exists, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return exists;
}

int main(int argc, char** argv) {
    ways = argv + (argc > 0);
    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_replicated("counts", &counts, sizeof counts);
    while (ductile_next_epoch()) {
        EXPECT(ductile_is_fresh() == (ductile_epoch() == 0));
        MPI_Comm comm = MPI_COMM_WORLD;
        if (has("own")) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        if (has("forget")) counts.received = counts.sent;
        int resizes = 0;
        while (!resizes && !is_stopped()) {
            receive(comm);
            if (world_rank() == 1) MPI_Send(&counts.sent, 1, MPI_LONG, 0, tag, comm);
            if (++counts.sent == 1 && world_rank() == 0) printf("running\n");
            usleep(5000);
            resizes = ductile_should_resize();
        }
        if (!resizes || has("drain")) receive(comm);
        if (has("ask")) ductile_is_leaving();
        if (has("own")) MPI_Comm_free(&comm);
    }
    if (!ductile_has_left() && world_rank() == 0) printf("ended with %d\n", world_size());
    return ductile_finalize();
}
