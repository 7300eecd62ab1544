/* Tracks every layout through the C API, and checks every item in each epoch.

     layouts_c early|late SCRIPT...      tracks before the first epoch, or inside each

   It resumes from tests/fixtures/snapshot-format-1, so its names, sizes and values must stay as they are. */

#include <stdlib.h>

#include "resize_script.h"

enum { total = 37, particles = 100 };
static const ductile_grid_shape grid_shape = {.dims = 2, .extent = {9, 7}, .ghost = {1, 1}};
static const ductile_matrix_shape matrix_shape = {.extent = {11, 13}, .block = {2, 3}};

static ductile_block block, constant, weighted;
static ductile_ragged ragged;
static ductile_grid grid;
static ductile_matrix matrix;
static ductile_list notes, items;
static int64_t tokens;

static double weight(void* context, int64_t row) {
    const ductile_ragged* rows = context;
    return (double)(rows->offsets[row - rows->first + 1] - rows->offsets[row - rows->first]);
}

static int owner(void* context, const void* item, int size) {
    (void)context;
    return (int)(*(const int64_t*)item % size);
}

/* All tokens gather on the last rank. */
static int pack(void* context, ductile_packer* packer, int new_rank, int new_size) {
    int64_t* own = context;
    if (new_rank == new_size - 1) return 0;
    const int result = ductile_pack(packer, new_size - 1, own, sizeof *own);
    *own = 0;
    return result;
}

static int unpack(void* context, const void* data, size_t bytes) {
    *(int64_t*)context += *(const int64_t*)data;
    return bytes != sizeof(int64_t);
}

static void track(void) {
    const size_t bytes = sizeof(int64_t);
    ductile_track_block("block", &block, total, bytes);
    ductile_track_block("constant", &constant, total, bytes);
    ductile_track_partition("rows", total, &(ductile_split){.weight = weight, .context = &ragged});
    ductile_track_ragged("ragged", &ragged, "rows", bytes);
    ductile_track_block_on("weighted", &weighted, "rows", bytes);
    ductile_track_grid("grid", &grid, &grid_shape, bytes);
    ductile_track_matrix("matrix", &matrix, &matrix_shape, bytes);
    ductile_track_replicated_list("notes", &notes, bytes);
    ductile_track_items("items", &items, bytes, owner, NULL);
    ductile_track_packed("tokens", &(ductile_packing){pack, unpack, &tokens});
}

/* Sets the item when fresh, and checks it later. */
static void visit(void* data, int64_t index, int64_t value) {
    int64_t* item = (int64_t*)data + index;
    if (ductile_is_fresh()) *item = value;
    CHECK(*item == value);
}

static int64_t global_index(int axis, int64_t local) {
    const int64_t size = matrix_shape.block[axis];
    return (local / size * matrix.ranks[axis] + matrix.coords[axis]) * size + local % size;
}

static void visit_arrays(void) {
    for (int64_t i = 0; i < block.count; ++i) visit(block.data, i, block.first + i);
    for (int64_t i = 0; i < constant.count; ++i) visit(constant.data, i, -constant.first - i);
    for (int64_t i = 0; i < ragged.count; ++i) {
        visit(weighted.data, i, weighted.first + i);
        visit(ragged.offsets, i + 1, ragged.offsets[i] + ragged.first + i);
    }
    if (ductile_is_fresh()) ragged.data = malloc((size_t)(ragged.offsets[ragged.count] + 1) * sizeof(int64_t));
    for (int64_t i = 0; i < ragged.count; ++i) {
        for (int64_t k = 0; k < ragged.first + i; ++k) visit(ragged.data, ragged.offsets[i] + k, k);
    }
    const int64_t pitch = grid.count[1] + 2;
    for (int64_t i = 0; i < (grid.count[0] + 2) * pitch; ++i) {
        visit(grid.data, i, (grid.first[0] + i / pitch) * 100 + grid.first[1] + i % pitch);
    }
    for (int64_t i = 0; i < matrix.count[0] * matrix.count[1]; ++i) {
        visit(matrix.data, i, global_index(0, i % matrix.count[0]) * 100 + global_index(1, i / matrix.count[0]));
    }
}

static void append(ductile_list* list, int64_t value) {
    int64_t* longer = realloc(list->data, (size_t)(list->count + 1) * sizeof value);
    longer[list->count++] = value;
    list->data = longer;
}

static void visit_lists(int rank, int size) {
    if (ductile_is_fresh()) {
        for (int64_t item = rank; item < particles; item += size) append(&items, item);
        tokens = rank == size - 1 ? 42 : 0;
    }
    CHECK(tokens == (rank == size - 1 ? 42 : 0));
    CHECK(items.count == (particles - rank + size - 1) / size);
    for (int64_t i = 0; i < items.count; ++i) CHECK(((int64_t*)items.data)[i] % size == rank);
    CHECK(notes.count == ductile_epoch());
    for (int64_t i = 0; i < notes.count; ++i) visit(notes.data, i, i);
    if (rank == 0) append(&notes, notes.count);
}

static void swap_buffer(void) {
    const size_t bytes = (size_t)block.count * sizeof(int64_t);
    void* other = memcpy(malloc(bytes), block.data, bytes);
    free(block.data);
    block.data = other;
}

int main(int argc, char** argv) {
    const int is_early = strcmp(argv[1], "early") == 0;
    ductile_init(MPI_THREAD_SINGLE);
    if (is_early) track();
    while (ductile_next_epoch()) {
        int rank = 0;
        int size = 0;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        if (!is_early) track();
        visit_arrays();
        visit_lists(rank, size);
        swap_buffer();
        ductile_declare_constant("constant");
        end_epoch(argc - 2, argv + 2);
    }
    const int has_data = block.data || block.count || constant.data || ragged.data || ragged.offsets || ragged.count ||
                         grid.data || grid.count[0] || matrix.data || items.data || items.count;
    if (ductile_has_left() && has_data) puts("a leaver still has data");
    ductile_finalize();
    ductile_free(constant.data);
    void* buffers[] = {block.data, weighted.data, ragged.data, ragged.offsets,
                       grid.data,  matrix.data,   notes.data,  items.data};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; ++i) free(buffers[i]);
    return 0;
}
