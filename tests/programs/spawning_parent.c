// A job with libductile whose rank 0 obeys lines of input, and prints its epochs and events:
//
//     reserve SLOTS | unreserve NUMBER | spawn COUNT | disconnect | quit
//
// A child, which is the same program, waits for its parent to disconnect.

#include <ductile/ductile.h>
#include <mpi.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void part_from(MPI_Comm* other) {
    MPI_Request request;
    MPI_Ibarrier(*other, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;) usleep(1000);
    MPI_Comm_disconnect(other);
}

// Returns 0 when it is time to end.
static int obey(const char* program, MPI_Comm* children) {
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    char line[100] = "quit";
    if (poll(&input, 1, 10) != 1) return 1;
    if (fgets(line, sizeof line, stdin) == NULL) return 0;
    const int number = (int)strtol(line + strcspn(line, " "), NULL, 10);
    if (strncmp(line, "reserve", 7) == 0) ductile_reserve(number);
    if (strncmp(line, "unreserve", 9) == 0) ductile_unreserve(number);
    if (strncmp(line, "disconnect", 10) == 0) part_from(children);
    if (strncmp(line, "spawn", 5) == 0) {
        MPI_Comm_spawn(program, MPI_ARGV_NULL, number, MPI_INFO_NULL, 0, MPI_COMM_SELF, children, MPI_ERRCODES_IGNORE);
    }
    printf("did %s", line);
    return strncmp(line, "quit", 4) != 0;
}

int main(int argc, char** argv) {
    (void)argc;
    setvbuf(stdin, NULL, _IONBF, 0);
    ductile_init(MPI_THREAD_SINGLE);
    while (ductile_next_epoch()) {
        MPI_Comm other;
        MPI_Comm_get_parent(&other);
        if (other != MPI_COMM_NULL) {
            part_from(&other);
            continue;
        }
        int rank = 0, goes_on = 1;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        if (rank == 0) printf("epoch %d\n", ductile_epoch());
        while (goes_on && !ductile_should_resize()) {
            ductile_event event;
            if (ductile_next_event(&event, 0)) {
                printf("%s id=%d slots=%d %s\n", event.kind == DUCTILE_RESERVED ? "reserved" : "failed", (int)event.id,
                       event.slots, event.text);
            }
            if (rank == 0) goes_on = obey(argv[0], &other);
            MPI_Bcast(&goes_on, 1, MPI_INT, 0, MPI_COMM_WORLD);
        }
    }
    ductile_finalize();
    return 0;
}
