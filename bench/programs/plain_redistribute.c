// plain_redistribute BYTES ITEM_BYTES FROM TO: moves the data of save_load from the first FROM ranks to the first TO,
// as a program would by hand: pack, MPI_Alltoallv, unpack. Unlike Ductile, it can work out where everything goes.

#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "clock.h"
#include "own_arrays.h"

enum { max_ranks = 64 };
static int rank, size, from, to;
static int sent[max_ranks], sent_at[max_ranks], received[max_ranks], received_at[max_ranks];

static void add_up(const int* counts, int* starts) {
    for (int peer = 1; peer <= size; ++peer) starts[peer] = starts[peer - 1] + counts[peer - 1];
}

// In words of 8 bytes. Frees `packed`.
static int64_t* exchange(int64_t* packed) {
    MPI_Alltoall(sent, 1, MPI_INT, received, 1, MPI_INT, MPI_COMM_WORLD);
    add_up(received, received_at);
    int64_t* arrived = malloc((size_t)received_at[size] * 8 + 1);
    MPI_Alltoallv(packed, sent, sent_at, MPI_INT64_T, arrived, received, received_at, MPI_INT64_T, MPI_COMM_WORLD);
    free(packed);
    return arrived;
}

static double start_clock(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    return now_ms();
}

static void stop_clock(double start) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) printf("move_ms=%f\n", now_ms() - start);
}

// Between a slab and a buffer, the cells that an old slab and a new one have in common. Gives their number.
static int copy_common(double* cells, const ductile_box* own, ductile_box old, ductile_box new, int64_t* buffer,
                       int packs) {
    const size_t row_bytes = (size_t) new.count[2] * 8;
    for (int64_t x = old.first[0]; x < old.first[0] + old.count[0]; ++x) {
        for (int64_t y = 0; y < old.count[1]; ++y, buffer += new.count[2]) {
            void* row = cell_at(cells, own, x, y, new.first[2]);
            memcpy(packs ? buffer : row, packs ? row : buffer, row_bytes);
        }
    }
    return (int)(old.count[0] * old.count[1] * new.count[2]);
}

static int64_t move_cube(int64_t bytes) {
    const ductile_box old = slab_of(bytes, 0, rank, from), new = slab_of(bytes, 2, rank, to);
    double* old_cells = malloc(stored_bytes(&old));
    double* new_cells = malloc(stored_bytes(&new));
    visit_slab(old_cells, &old, 1);

    const double start = start_clock();
    int64_t* packed = malloc(stored_bytes(&old));
    for (int peer = 0; peer < size; ++peer) {
        sent[peer] = copy_common(old_cells, &old, old, slab_of(bytes, 2, peer, to), packed + sent_at[peer], 1);
        sent_at[peer + 1] = sent_at[peer] + sent[peer];
    }
    int64_t* arrived = exchange(packed);
    for (int peer = 0; peer < size; ++peer) {
        copy_common(new_cells, &new, slab_of(bytes, 0, peer, from), new, arrived + received_at[peer], 0);
    }
    free(arrived);
    stop_clock(start);

    const int64_t wrong = visit_slab(new_cells, &new, 0);
    free(old_cells);
    free(new_cells);
    return wrong;
}

static int64_t position_of(int64_t id, int64_t total) { return (int64_t)(id * new_shuffles_inverse & (total - 1)); }
static int owner_of(int64_t id, int64_t total) { return (int)(((position_of(id, total) + 1) * to - 1) / total); }

static int64_t move_items(int64_t bytes, int64_t item_bytes) {
    const Items old = items_of(bytes, item_bytes, old_shuffle, rank, from);
    const Items new = items_of(bytes, item_bytes, new_shuffle, rank, to);
    const int record = (int)old.words + 1;  // An id and its item.
    visit_items(&old, 1);

    const double start = start_clock();
    for (int64_t i = 0; i < old.count; ++i) sent[owner_of(old.ids[i], old.total)] += record;
    add_up(sent, sent_at);
    int next[max_ranks];
    memcpy(next, sent_at, sizeof next);
    int64_t* packed = malloc((size_t)sent_at[size] * 8 + 1);
    for (int64_t i = 0; i < old.count; ++i) {
        int64_t* slot = packed + (next[owner_of(old.ids[i], old.total)] += record) - record;
        slot[0] = old.ids[i];
        memcpy(slot + 1, old.items + i * old.words, (size_t)item_bytes);
    }
    int64_t* arrived = exchange(packed);
    for (const int64_t* slot = arrived; slot < arrived + received_at[size]; slot += record) {
        memcpy(new.items + (position_of(slot[0], new.total) - new.first) * new.words, slot + 1, (size_t)item_bytes);
    }
    free(arrived);
    stop_clock(start);

    const int64_t wrong = visit_items(&new, 0);
    free(old.ids), free(old.items), free(new.ids), free(new.items);
    return wrong;
}

int main(int argc, char** argv) {
    if (argc != 5) return 2;
    const int64_t bytes = strtol(argv[1], NULL, 10), item_bytes = strtol(argv[2], NULL, 10);
    from = (int)strtol(argv[3], NULL, 10);
    to = (int)strtol(argv[4], NULL, 10);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if ((item_bytes == 0 ? move_cube(bytes) : move_items(bytes, item_bytes)) > 0) MPI_Abort(MPI_COMM_WORLD, 1);
    return MPI_Finalize();
}
