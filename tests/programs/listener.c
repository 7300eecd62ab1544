// A lock-step job whose rank 0 prints the pool's events and does what files in a folder tell it to.
//
//     listener FOLDER [--deaf] [--best-at N]
//
// The files are FOLDER/0, FOLDER/1, ...; each holds `bid OFFER SLOTS GAIN`, `decline OFFER`, `stall` (no more calls of
// ductile_should_resize), `resume` or `stop`. With --deaf it does not listen. A step takes 60 ms, which up to N ranks
// share.

#include <ductile/ductile.h>
#include <inttypes.h>
#include <mpi.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef enum { RUN, STALL, STOP } Mode;

static void print_events(void) {
    static const char* const kinds[] = {"", "offer", "withdrawn", "granted", "refused", "reclaim", "added", "removed"};
    struct pollfd events = {.fd = ductile_event_fd(), .events = POLLIN};
    while (poll(&events, 1, 0) == 1) {
        ductile_event event;
        if (ductile_next_event(&event, 0) != 1) ductile_abort("the descriptor is readable, but no event waits");
        printf("%s id=%" PRId64 " slots=%d seconds=%.1f text=%s\n", kinds[event.kind], event.id, event.slots,
               event.seconds, event.text);
    }
}

static Mode obey(const char* folder, Mode mode) {
    static int next = 0;
    char path[4096], line[256] = "";
    snprintf(path, sizeof path, "%s/%d", folder, next);
    FILE* file = fopen(path, "r");
    if (!file) return mode;
    if (!fgets(line, sizeof line, file)) ductile_abort("an order is empty");
    fclose(file);
    ++next;

    char* rest = line + strcspn(line, " ");
    const int64_t offer = strtoll(rest, &rest, 10);
    const int slots = (int)strtol(rest, &rest, 10);
    if (strncmp(line, "bid ", 4) == 0) ductile_bid(offer, slots, strtod(rest, NULL));
    if (strncmp(line, "decline ", 8) == 0) ductile_decline(offer);
    printf("did %s\n", line);
    if (strcmp(line, "stall") == 0) return STALL;
    if (strcmp(line, "stop") == 0) return STOP;
    return strcmp(line, "resume") == 0 ? RUN : mode;
}

// Blocking MPI calls spin, and tests run many more ranks than there are cores.
static Mode share(int mode) {
    MPI_Request request;
    MPI_Ibcast(&mode, 1, MPI_INT, 0, MPI_COMM_WORLD, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;) usleep(1000);
    return (Mode)mode;
}

int main(int argc, char** argv) {
    int listens = 1, best = 1;
    for (int i = 2; i < argc; ++i) {
        if (strcmp(argv[i], "--deaf") == 0) listens = 0;
        if (strcmp(argv[i - 1], "--best-at") == 0) best = (int)strtol(argv[i], NULL, 10);
    }
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    ductile_init(MPI_THREAD_SINGLE);
    if (listens) ductile_listen();

    while (ductile_next_epoch()) {
        int rank = 0, size = 0;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        if (rank == 0) printf("epoch size=%d\n", size);
        for (Mode mode = RUN; mode == STALL || (mode == RUN && !ductile_should_resize());) {
            if (rank == 0 && listens) print_events();
            mode = share((int)(rank == 0 ? obey(argv[1], mode) : mode));
            usleep(60000 / (size <= best ? size : 1));
        }
    }
    ductile_finalize();
    return 0;
}
