// Leaves messages and requests open while it calls ductile_should_resize. It starts with 2 ranks; rank 1 sends.
//
//     in_flight WAY...
//
// For each way, it opens an exchange, says "holding WAY", and calls until the file WAY exists or a resize is agreed.
// Then it closes the exchange and checks what came. The ways called late_* break a rule after that.

#include <stdlib.h>
#include <string.h>

#include "resizing.h"

enum { tag = 7, large = 1 << 18, secret = 42 };

static const char* way;
static int out[large] = {secret};
static int in[large];
static MPI_Comm reversed;
static MPI_Request requests[4];
static MPI_Status statuses[4];
static MPI_Message message;

static int is(const char* name) { return strcmp(way, name) == 0; }

static void send_on(MPI_Comm comm, int rank) { MPI_Send(out, 1, MPI_INT, rank, tag, comm); }

static void receive_on(MPI_Comm comm, int count) {
    MPI_Recv(in, count, MPI_INT, MPI_ANY_SOURCE, tag, comm, MPI_STATUS_IGNORE);
}

static void cancel(MPI_Request* request) {
    MPI_Cancel(request);
    MPI_Wait(request, MPI_STATUS_IGNORE);
}

// Every kind of exchange, each of them finished; and a receive that nothing matches.
static void exchange_correctly(void) {
    const int peer = 1 - world_rank();
    MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, tag, MPI_COMM_WORLD);
    MPI_Sendrecv(out, 1, MPI_INT, peer == 1 ? 1 : MPI_PROC_NULL, tag, in, 1, MPI_INT, peer == 0 ? 0 : MPI_PROC_NULL,
                 tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(in, 1, MPI_INT, peer, tag, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    MPI_Mprobe(MPI_PROC_NULL, tag, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Isend(out, 1, MPI_INT, peer, tag, MPI_COMM_WORLD, &requests[0]);
    MPI_Request_free(&requests[0]);
    for (int found = 0; !found;) MPI_Improbe(peer, tag, MPI_COMM_WORLD, &found, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(in, 1, MPI_INT, &message, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    MPI_Comm_set_errhandler(reversed, MPI_ERRORS_RETURN);
    EXPECT(MPI_Send(out, 1, MPI_INT, 2, tag, reversed) != MPI_SUCCESS);
    if (peer == 0) MPI_Send(out, 2, MPI_INT, 1, tag, reversed);
    if (peer == 1) EXPECT(MPI_Recv(in, 1, MPI_INT, 0, tag, reversed, MPI_STATUS_IGNORE) != MPI_SUCCESS);

    MPI_Irecv(in, 1, MPI_INT, peer, tag + 1, MPI_COMM_WORLD, &requests[0]);
    cancel(&requests[0]);

    MPI_Recv_init(in, 1, MPI_INT, peer, tag, MPI_COMM_WORLD, &requests[0]);
    MPI_Send_init(out, 1, MPI_INT, peer, tag, MPI_COMM_WORLD, &requests[1]);
    MPI_Start(&requests[0]);
    cancel(&requests[0]);
    MPI_Barrier(MPI_COMM_WORLD);
    int which[2];
    MPI_Startall(2, requests);
    for (int done = 0; !done;) MPI_Testall(2, requests, &done, statuses);
    MPI_Startall(2, requests);
    for (int i = 0; i < 2; ++i) MPI_Waitany(2, requests, which, MPI_STATUS_IGNORE);
    MPI_Startall(2, requests);
    for (int count = 0; count != MPI_UNDEFINED;) MPI_Testsome(2, requests, &count, which, statuses);

    MPI_Irecv(in + 1, 1, MPI_INT, MPI_ANY_SOURCE, tag + 1, MPI_COMM_WORLD, &requests[2]);
    MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, tag, MPI_COMM_WORLD, &requests[3]);
}

static void open_as_sender(void) {
    static char buffer[1024];
    if (is("buffered")) {
        MPI_Buffer_attach(buffer, sizeof buffer);
        MPI_Bsend(out, 1, MPI_INT, 1, tag, reversed);
    } else if (is("large") || is("matched")) {
        MPI_Isend(out, large, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[0]);
    } else if (is("persistent") || is("persistent_matched")) {
        MPI_Send_init(out, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, &requests[0]);
        MPI_Start(&requests[0]);
    } else if (!is("late_send") && !is("late_freed")) {
        send_on(MPI_COMM_WORLD, 0);
    }
}

static void open_as_receiver(void) {
    if (is("matched") || is("late_wait") || is("late_cancel") || is("checked_cancel")) {
        MPI_Irecv(in, large, MPI_INT, 1, tag, MPI_COMM_WORLD, &requests[0]);
    } else if (is("persistent_matched")) {
        MPI_Recv_init(in, 1, MPI_INT, 1, tag, MPI_COMM_WORLD, &requests[0]);
        MPI_Start(&requests[0]);
    } else if (is("probed")) {
        MPI_Mprobe(1, tag, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
    } else if (is("beside_listener")) {
        MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, tag + 1, MPI_COMM_WORLD, &requests[2]);
    }
}

static void close_as_receiver(void) {
    int is_cancelled = 0;
    if (is("probed")) {
        MPI_Mrecv(in, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    } else if (is("late_cancel") || is("checked_cancel")) {
        MPI_Cancel(&requests[0]);
        MPI_Wait(&requests[0], statuses);
        if (is("checked_cancel")) MPI_Test_cancelled(statuses, &is_cancelled);
    } else if (is("late_wait")) {
        requests[0] = MPI_REQUEST_NULL;
    } else if (requests[0] == MPI_REQUEST_NULL && !is("late_send") && !is("late_freed")) {
        receive_on(is("buffered") ? reversed : MPI_COMM_WORLD, large);
    }
}

static void open_exchange(void) {
    in[0] = 0;
    for (int i = 0; i < 4; ++i) requests[i] = MPI_REQUEST_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank(), &reversed);
    if (is("correct")) {
        exchange_correctly();
    } else if (is("collective")) {
        MPI_Iallreduce(out, in, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &requests[0]);
    } else if (world_rank() == 1) {
        open_as_sender();
    } else {
        open_as_receiver();
    }
}

static void close_exchange(void) {
    if (world_rank() == 0 && !is("correct")) close_as_receiver();
    if (world_rank() == 1 && is("late_send")) send_on(MPI_COMM_WORLD, 0);
    if (world_rank() == 1 && is("late_freed")) send_on(reversed, 1);
    if (requests[2] != MPI_REQUEST_NULL) cancel(&requests[2]);
    MPI_Waitall(4, requests, statuses);
    for (int i = 0; i < 4; ++i) {
        if (requests[i] != MPI_REQUEST_NULL) MPI_Request_free(&requests[i]);
    }
    MPI_Comm_free(&reversed);
    EXPECT(world_rank() == 1 || in[0] == secret || strncmp(way, "late_", 5) == 0);
}

// What is sent to another job is received there, and must not count as missing here.
static void talk_to_child(char* program) {
    MPI_Comm child;
    MPI_Comm_spawn(program, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &child, MPI_ERRCODES_IGNORE);
    if (world_rank() == 0) send_on(child, 0);
    MPI_Comm_disconnect(&child);
}

static void serve_parent(void) {
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    if (parent == MPI_COMM_NULL) return;
    receive_on(parent, 1);
    MPI_Comm_disconnect(&parent);
    exit(ductile_finalize());
}

static int is_released(void) {
    int exists = access(way, F_OK) == 0;
    MPI_Bcast(&exists, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return exists;
}

int main(int argc, char** argv) {
    int next = 1;
    ductile_init(getenv("THREADS") != NULL ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    ductile_track_replicated("next", &next, sizeof next);
    while (ductile_next_epoch()) {
        serve_parent();
        for (int resizes = 0; !resizes && next < argc;) {
            way = argv[next++];
            if (is("after_spawn")) talk_to_child(argv[0]);
            open_exchange();
            if (world_rank() == 0) printf("holding %s\n", way);
            while (!(resizes = ductile_should_resize()) && !is_released()) usleep(5000);
            close_exchange();
        }
    }
    if (!ductile_has_left() && world_rank() == 0) printf("ended with %d\n", world_size());
    return ductile_finalize();
}
