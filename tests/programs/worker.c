// A lock-step job that checks its own data, for tests that need something to resize.
//
//     worker [--stop-file PATH] [--steps N] [--items N] [--step-ms N] [--snapshot-at STEP]
//
// It runs until the file exists or the steps are done. Item i holds (i + 1) * (step + 1) at every step.

#include <ductile/ductile.h>
#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char* stop_file;
    int64_t steps, items, step_ms, snapshot_at;
} Options;

static Options parse_options(int argc, char** argv) {
    Options options = {.stop_file = "", .steps = INT64_MAX, .items = 1000, .step_ms = 10, .snapshot_at = -1};
    for (int i = 1; i < argc; i += 2) {
        const char* name = i + 1 < argc ? argv[i] : "";
        if (strcmp(name, "--stop-file") == 0) {
            options.stop_file = argv[i + 1];
        } else if (strcmp(name, "--steps") == 0) {
            options.steps = strtoll(argv[i + 1], NULL, 10);
        } else if (strcmp(name, "--items") == 0) {
            options.items = strtoll(argv[i + 1], NULL, 10);
        } else if (strcmp(name, "--step-ms") == 0) {
            options.step_ms = strtoll(argv[i + 1], NULL, 10);
        } else if (strcmp(name, "--snapshot-at") == 0) {
            options.snapshot_at = strtoll(argv[i + 1], NULL, 10);
        } else {
            fprintf(stderr, "worker: unknown or incomplete option %s\n", argv[i]);
            exit(2);
        }
    }
    return options;
}

// Blocking MPI calls spin, and tests run many more ranks than there are cores.
static int64_t sum_without_spinning(int64_t value) {
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD, &request);
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done;) usleep(1000);
    return value;
}

// Collective. Ends the job unless all items are there and right, and returns their sum.
static int64_t check_items(const ductile_block* block, int64_t total, int64_t step) {
    const int64_t* items = block->data;
    int64_t sum = 0;
    for (int64_t i = 0; i < block->count; ++i) {
        if (items[i] != (block->first + i + 1) * (step + 1)) {
            fprintf(stderr, "worker: item %" PRId64 " is wrong at step %" PRId64 "\n", block->first + i, step);
            MPI_Abort(MPI_COMM_WORLD, 3);
        }
        sum += items[i];
    }
    const int64_t held = sum_without_spinning(block->count);
    if (held != total) {
        fprintf(stderr, "worker: the ranks hold %" PRId64 " of %" PRId64 " items\n", held, total);
        MPI_Abort(MPI_COMM_WORLD, 3);
    }
    return sum_without_spinning(sum);
}

static void advance(ductile_block* block) {
    int64_t* items = block->data;
    for (int64_t i = 0; i < block->count; ++i) items[i] += block->first + i + 1;
}

int main(int argc, char** argv) {
    const Options options = parse_options(argc, argv);
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);

    ductile_block block = {0};
    int64_t step = 0;
    int rank = 0, size = 0, member = 0;
    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_block("items", &block, options.items, sizeof(int64_t));
    ductile_track_replicated("step", &step, sizeof step);

    while (ductile_next_epoch()) {
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        member = ductile_member_id();
        if (ductile_is_fresh()) advance(&block);
        check_items(&block, options.items, step);
        printf("epoch=%d rank=%d size=%d member=%d pid=%d host=%s step=%" PRId64 "\n", ductile_epoch(), rank, size,
               member, getpid(), host, step);

        for (; step < options.steps && !ductile_should_resize(); ++step) {
            if (sum_without_spinning(rank == 0 && access(options.stop_file, F_OK) == 0)) break;
            advance(&block);
            if (rank == 0 && step == options.snapshot_at) ductile_request_snapshot();
            usleep((useconds_t)options.step_ms * 1000);
        }
    }

    if (ductile_has_left()) {
        printf("left member=%d\n", member);
    } else {
        const int64_t sum = check_items(&block, options.items, step);
        if (rank == 0) printf("result steps=%" PRId64 " items=%" PRId64 " sum=%" PRId64 "\n", step, options.items, sum);
    }
    ductile_finalize();
    free(block.data);
    return 0;
}
