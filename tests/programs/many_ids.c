/* many_ids COUNT STRIDE SCRIPT...: that many items, whose ids lie STRIDE apart, are dealt out anew in each epoch and in
   three pieces. Each rank also has the first hundred. SCRIPT is as in resize_script.h. */

#include <stdlib.h>

#include "resize_script.h"

enum { shared = 100, pieces = 3 };
static int64_t count;
static int64_t* ids;
static uint32_t* items;

static uint32_t item_of(int64_t id) { return (uint32_t)((uint64_t)id * 2654435761U >> 7); }

static int carry(void* unused) {
    (void)unused;
    for (int piece = 0; piece < pieces; ++piece) {
        const int64_t first = count * piece / pieces;
        ductile_carry_ids("items", items + first, sizeof *items, ids + first, count * (piece + 1) / pieces - first);
    }
    return 0;
}

int main(int argc, char** argv) {
    const int64_t total = strtoll(argv[1], NULL, 10);
    const int64_t stride = strtoll(argv[2], NULL, 10);
    ids = calloc((size_t)total + shared, sizeof *ids);
    items = calloc((size_t)total + shared, sizeof *items);
    ductile_init(MPI_THREAD_SINGLE);
    while (ductile_next_epoch()) {
        int rank = 0;
        int size = 0;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        const int64_t shuffle = ductile_epoch() % 2 == 0 ? 7919 : 104729;
        for (count = 0; count < shared; ++count) ids[count] = (count - 5) * stride;
        for (int64_t number = rank; number < total; number += size)
            ids[count++] = (number * shuffle % total - 5) * stride;
        for (int64_t at = 0; at < count; ++at) items[at] = ductile_is_fresh() ? item_of(ids[at]) : 0;
        ductile_save_and_load(carry, NULL);
        for (int64_t at = 0; at < count; ++at) CHECK(items[at] == item_of(ids[at]));
        end_epoch(argc - 3, argv + 3);
    }
    free(ids);
    free(items);
    return ductile_finalize();
}
