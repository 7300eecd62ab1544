/* The data that save_load and plain_redistribute move, as a program's own arrays. Its size is a power of two.

   A cube of doubles with a frame of ghost cells is cut along its slowest axis before, and along its fastest after.
   Items with ids are in one shuffled order before, and in another after. */
#ifndef OWN_ARRAYS_H
#define OWN_ARRAYS_H

#include <ductile/saving.h>
#include <stdint.h>
#include <stdlib.h>

static inline int64_t first_of(int64_t total, int rank, int size) { return rank >= size ? total : total * rank / size; }

static inline ductile_box slab_of(int64_t bytes, int axis, int rank, int size) {
    int64_t side = 1;
    while (side * side * side * 8 < bytes) side *= 2;
    ductile_box box = {3, {0, 0, 0}, {side, side, side}};
    box.first[axis] = first_of(side, rank, size);
    box.count[axis] = first_of(side, rank + 1, size) - box.first[axis];
    for (int each = 0; each < 3; ++each) {
        box.stored_first[each] = box.first[each] - 1;
        box.stored_count[each] = box.count[each] + 2;
    }
    return box;
}

static inline size_t stored_bytes(const ductile_box* box) {
    return (size_t)(box->stored_count[0] * box->stored_count[1] * box->stored_count[2]) * sizeof(double);
}

static inline double* cell_at(double* cells, const ductile_box* box, int64_t x, int64_t y, int64_t z) {
    const int64_t row = (x - box->stored_first[0]) * box->stored_count[1] + y - box->stored_first[1];
    return cells + row * box->stored_count[2] + z - box->stored_first[2];
}

/* Fills the slab, or counts the cells that are wrong. */
static inline int64_t visit_slab(double* cells, const ductile_box* box, int fills) {
    int64_t wrong = 0;
    for (int64_t x = box->first[0]; x < box->first[0] + box->count[0]; ++x) {
        for (int64_t y = box->first[1]; y < box->first[1] + box->count[1]; ++y) {
            double* row = cell_at(cells, box, x, y, 0);
            for (int64_t z = box->first[2]; z < box->first[2] + box->count[2]; ++z) {
                const double value = (double)(x << 40 | y << 20 | z);
                if (fills) row[z] = value;
                wrong += row[z] != value;
            }
        }
    }
    return wrong;
}

/* An odd factor shuffles the numbers below a power of two, and its inverse gives an id's position back. */
static const uint64_t old_shuffle = 0xbf58476d1ce4e5b9U, new_shuffle = 0x9e3779b97f4a7c15U;
static const uint64_t new_shuffles_inverse = 0xf1de83e19937733dU;

typedef struct {
    int64_t total, words, first, count; /* `words` of 8 bytes in an item, each of which is its id */
    int64_t *ids, *items;
} Items;

static inline Items items_of(int64_t bytes, int64_t item_bytes, uint64_t shuffle, int rank, int size) {
    Items own = {bytes / item_bytes, item_bytes / 8};
    own.first = first_of(own.total, rank, size);
    own.count = first_of(own.total, rank + 1, size) - own.first;
    own.ids = malloc((size_t)own.count * 8 + 1);
    own.items = malloc((size_t)(own.count * item_bytes) + 1);
    for (int64_t i = 0; i < own.count; ++i) own.ids[i] = (int64_t)((own.first + i) * shuffle & (own.total - 1));
    return own;
}

static inline int64_t visit_items(const Items* own, int fills) {
    int64_t wrong = 0;
    for (int64_t i = 0; i < own->count; ++i) {
        for (int64_t* word = own->items + i * own->words; word < own->items + (i + 1) * own->words; ++word) {
            if (fills) *word = own->ids[i];
            wrong += *word != own->ids[i];
        }
    }
    return wrong;
}

#endif
