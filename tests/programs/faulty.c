// A lock-step job in which one member misbehaves. It speaks as worker.c does, and ends when the file `stop` exists.
//
//     faulty FAULT MEMBER

#include <ductile/ductile.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char* fault;
static int culprit;

static int is_due(const char* name) { return strcmp(fault, name) == 0 && ductile_member_id() == culprit; }

static void stall(void) {
    for (;;) pause();
}

// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
static int stall_on_delete(MPI_Comm comm, int key, void* value, void* state) {
    (void)comm, (void)key, (void)value, (void)state;
    stall();
    return MPI_SUCCESS;
}

static void jam_finalize(void) {
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stall_on_delete, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
}

static int should_stop(int rank) {
    int stop = rank == 0 && access("stop", F_OK) == 0;
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request);
    for (int done = 0; !done; usleep(5000)) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return stop;
}

// Holds the old ranks back after the commit, until the test has done its harm.
static void wait_for_go(void) {
    printf("committed\n");
    while (access("go", F_OK) != 0) usleep(5000);
}

// Honest work that takes as long as the test likes.
static void work_until_go(const char* what) {
    printf("%s\n", what);
    while (access("go", F_OK) != 0) usleep(300000);
}

static void print_much(void) {
    for (int line = 0; line < 100000; ++line) printf("%99d\n", line);
}

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    fault = argv[1];
    culprit = (int)strtol(argv[2], NULL, 10);
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);

    ductile_init(MPI_THREAD_SINGLE);
    while (ductile_next_epoch()) {
        int rank = 0, size = 0, resizes = 0;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        printf("epoch=%d rank=%d size=%d member=%d pid=%d host=here step=0\n", ductile_epoch(), rank, size,
               ductile_member_id(), getpid());
        if (is_due("stuck-finalize")) jam_finalize();

        if (is_due("alone") && ductile_epoch() == 0) work_until_go("alone");
        if (strcmp(fault, "alone") == 0 && ductile_epoch() == 0) {
            while (!resizes) resizes = (usleep(5000), ductile_should_resize());
        }
        while (!resizes && !should_stop(rank)) resizes = strcmp(fault, "never-asks") != 0 && ductile_should_resize();
        if (resizes && is_due("crash-after-commit")) raise(SIGKILL);
        if (resizes && is_due("stall-after-commit")) stall();
        if (resizes && is_due("work-after-commit")) work_until_go("working");
        if (resizes && is_due("print-after-commit")) print_much();
        if (resizes && strcmp(fault, "wait-after-commit") == 0) wait_for_go();
    }
    if (ductile_has_left() && is_due("crash-after-leaving")) raise(SIGKILL);
    if (ductile_has_left() && is_due("stall-after-leaving")) stall();
    if (ductile_has_left() && is_due("work-after-leaving")) work_until_go("working"), printf("written\n");
    ductile_finalize();
    return 0;
}
