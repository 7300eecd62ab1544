// save_load BYTES ITEM_BYTES TO: resizes once through put and get, with the cube of own_arrays.h if ITEM_BYTES is 0 and
// else with its items. Reports the times of the save, the load and the whole pause, and each rank's peak memory as a
// fraction of twice its larger share plus 64 MiB.

#include <ductile/ductile.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "clock.h"
#include "own_arrays.h"

static int64_t bytes, item_bytes;
static ductile_box box;
static double* cells;
static Items own;
static struct { double stopped, saving; } times;

static void carry(void) {
    if (item_bytes == 0) ductile_carry_box("cube", cells, sizeof(double), &box);
    if (item_bytes > 0) ductile_carry_ids("items", own.items, (size_t)item_bytes, own.ids, own.count);
}

static int save(void* unused) {
    (void)unused;
    times.stopped = now_ms();
    carry();
    return 0;
}

// Gives the share's bytes.
static size_t allocate(int rank, int size, int is_old) {
    if (item_bytes > 0) {
        own = items_of(bytes, item_bytes, is_old ? old_shuffle : new_shuffle, rank, size);
        return (size_t)(own.count * (item_bytes + 8));
    }
    box = slab_of(bytes, is_old ? 0 : 2, rank, size);
    cells = malloc(stored_bytes(&box));
    return stored_bytes(&box);
}

static int64_t visit(int fills) { return item_bytes == 0 ? visit_slab(cells, &box, fills) : visit_items(&own, fills); }

int main(int argc, char** argv) {
    if (argc != 4) return 2;
    bytes = strtol(argv[1], NULL, 10);
    item_bytes = strtol(argv[2], NULL, 10);
    size_t larger_share = 0;
    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_replicated("times", &times, sizeof times);
    ductile_on_save(save, NULL);
    while (ductile_next_epoch()) {
        int rank = 0, size = 0;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        const size_t share = allocate(rank, size, ductile_is_fresh());
        if (share > larger_share) larger_share = share;
        if (ductile_is_fresh()) {
            visit(1);
            MPI_Barrier(MPI_COMM_WORLD);
            if (rank == 0) ductile_request_size(NULL, argv[3]);
            while (!ductile_should_resize()) usleep(200);
            times.saving = now_ms() - times.stopped;
        } else {
            MPI_Barrier(MPI_COMM_WORLD);
            const double start = now_ms();
            carry();
            ductile_load();
            MPI_Barrier(MPI_COMM_WORLD);
            const double end = now_ms();
            if (rank == 0)
                printf("save_ms=%f load_ms=%f pause_ms=%f\n", times.saving, end - start, end - times.stopped);
            if (visit(0) > 0) ductile_abort("the data is wrong");
        }
        free(cells);
        free(own.ids);
        free(own.items);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("peak_%d=%f\n", ductile_member_id(),
           (double)usage.ru_maxrss * 1024 / (double)(2 * larger_share + (64U << 20)));
    return ductile_finalize();
}
