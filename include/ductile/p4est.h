/* Save and load a forest of p4est or p8est. All of it is in this header, so that libductile does not link p4est.
   After <p4est_to_p8est.h> the 2-D names stand for the 3-D ones, as p4est's own do.

   A forest is saved as NAME.trees, NAME.quadrants and NAME.data. The data is each quadrant's `data_size` bytes, or its
   `user_long` or `user_int` if that size is 0, and must hold no pointers. The connectivity is the program's to make. */
#ifndef DUCTILE_P4EST_H
#define DUCTILE_P4EST_H

#include <ductile/ductile.h>
#include <p8est_communication.h>
#include <p8est_io.h>

/* Collective, inside `save`. 0 or an error of Ductile's. */
static inline int ductile_put_p8est(const char* name, p8est_t* forest);
/* Collective in the group, in an epoch that is not fresh, in place of p8est_new. It calls ductile_load. The quadrants
   are spread evenly, with families kept together for coarsening. NULL after an error of Ductile's. */
static inline p8est_t* ductile_load_p8est(const char* name, MPI_Comm comm, p8est_connectivity_t* connectivity,
                                          size_t data_size, void* user_pointer);

#ifdef P4_TO_P8
#define ductile_put_p4est ductile_put_p8est
#define ductile_load_p4est ductile_load_p8est
#else
#include <p4est_communication.h>
#include <p4est_io.h>

static inline int ductile_put_p4est(const char* name, p4est_t* forest);
static inline p4est_t* ductile_load_p4est(const char* name, MPI_Comm comm, p4est_connectivity_t* connectivity,
                                          size_t data_size, void* user_pointer);
#endif

/* The rest is private. */

/* One rank's part of a forest, in the form that p4est_inflate takes. */
typedef struct {
    sc_array_t* trees;     /* For each tree and one beyond, the number of quadrants before it. */
    sc_array_t* quadrants; /* Their coordinates and level. */
    sc_array_t* data;
    int64_t first;
} ductile_flat_forest;

typedef struct {
    char text[512];
} ductile_part_name;

/* Too long a name is cut off here, and refused by Ductile. */
static inline ductile_part_name ductile_name_part(const char* name, const char* part) {
    ductile_part_name full;
    snprintf(full.text, sizeof full.text, "%s.%s", name, part);
    return full;
}

static inline int ductile_carry_part(ductile_part_name name, sc_array_t* array, size_t item_bytes, int64_t first) {
    ductile_box box;
    memset(&box, 0, sizeof box);
    box.dims = 1;
    box.first[0] = first;
    box.count[0] = (int64_t)(array->elem_count * array->elem_size / item_bytes);
    return ductile_carry_box(name.text, array->array, item_bytes, &box);
}

static inline int ductile_carry_trees(const char* name, const ductile_flat_forest* flat) {
    return ductile_carry_part(ductile_name_part(name, "trees"), flat->trees, flat->trees->elem_size, 0);
}

static inline int ductile_carry_quadrants(const char* name, size_t dims, const ductile_flat_forest* flat) {
    const size_t bytes = (dims + 1) * sizeof(p4est_qcoord_t);
    const int result = ductile_carry_part(ductile_name_part(name, "quadrants"), flat->quadrants, bytes, flat->first);
    if (result < 0) return result;
    return ductile_carry_part(ductile_name_part(name, "data"), flat->data, flat->data->elem_size, flat->first);
}

static inline void ductile_destroy_flat_forest(ductile_flat_forest* flat) {
    sc_array_destroy(flat->trees);
    sc_array_destroy(flat->quadrants);
    sc_array_destroy(flat->data);
}

/* p4est deflates and inflates only data that lies outside the quadrants. A tree begins with its array of them. */
static inline void ductile_copy_inner_data(sc_array_t* trees, size_t offset, sc_array_t* data) {
    const int is_saving = ductile_is_saving();
    for (size_t tree = 0, item = 0; tree < trees->elem_count; ++tree) {
        sc_array_t* quadrants = (sc_array_t*)sc_array_index(trees, tree);
        for (size_t i = 0; i < quadrants->elem_count; ++i) {
            void* inner = (char*)sc_array_index(quadrants, i) + offset;
            void* outer = sc_array_index(data, item++);
            memcpy(is_saving ? outer : inner, is_saving ? inner : outer, data->elem_size);
        }
    }
}

/* Fills `flat`, and `firsts` with the first quadrant of each rank and of one beyond. 0 after an error. */
static inline int ductile_load_flat_forest(const char* name, MPI_Comm comm, size_t dims, ductile_flat_forest* flat,
                                           sc_array_t* firsts) {
    const int64_t trees = (int64_t)flat->trees->elem_count - 1;
    ductile_box saved;
    if (ductile_saved_box(ductile_name_part(name, "trees").text, &saved) < 0) return 0;
    if (saved.count[0] != trees + 1) {
        char cause[512];
        snprintf(cause, sizeof cause, "the forest \"%s\" was saved with %lld trees, but this connectivity has %lld",
                 name, (long long)saved.count[0] - 1, (long long)trees);
        ductile_abort(cause);
    }
    if (ductile_carry_trees(name, flat) < 0 || ductile_load() < 0) return 0;

    int rank = 0, size = 0;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    sc_array_resize(firsts, (size_t)size + 1);
    p4est_gloidx_t* first = (p4est_gloidx_t*)firsts->array;
    const p4est_gloidx_t total = ((p4est_gloidx_t*)flat->trees->array)[trees];
    for (int i = 0; i <= size; ++i) first[i] = total / size * i + total % size * i / size;
    const size_t count = (size_t)(first[rank + 1] - first[rank]);
    flat->first = first[rank];
    sc_array_resize(flat->quadrants, count * (dims + 1));
    sc_array_resize(flat->data, count);
    return ductile_carry_quadrants(name, dims, flat) >= 0 && ductile_load() >= 0;
}

/* The two libraries differ only in their prefix. */
#define DUCTILE_DEFINE_FOREST(P, DIMS)                                                                                \
    static inline int ductile_put_##P(const char* name, P##_t* forest) {                                              \
        if (!ductile_is_saving()) ductile_abort("ductile_put_" #P " belongs in the function of ductile_on_save");     \
        ductile_flat_forest flat;                                                                                     \
        flat.first = forest->global_first_quadrant[forest->mpirank];                                                  \
        flat.trees = sc_array_new_count(sizeof(p4est_gloidx_t), forest->trees->elem_count + 1);                       \
        P##_comm_count_pertree(forest, (p4est_gloidx_t*)flat.trees->array);                                           \
        flat.quadrants = P##_deflate_quadrants(forest, forest->data_size > 0 ? &flat.data : NULL);                    \
        if (forest->data_size == 0) {                                                                                 \
            flat.data = sc_array_new_count(sizeof(long), (size_t)forest->local_num_quadrants);                        \
            ductile_copy_inner_data(forest->trees, offsetof(P##_quadrant_t, p), flat.data);                           \
        }                                                                                                             \
        int result = forest->mpirank == 0 ? ductile_carry_trees(name, &flat) : 0;                                     \
        if (result >= 0) result = ductile_carry_quadrants(name, DIMS, &flat);                                         \
        ductile_destroy_flat_forest(&flat);                                                                           \
        return result;                                                                                                \
    }                                                                                                                 \
    static inline P##_t* ductile_load_##P(const char* name, MPI_Comm comm, P##_connectivity_t* connectivity,          \
                                          size_t data_size, void* user_pointer) {                                     \
        ductile_flat_forest flat;                                                                                     \
        flat.trees = sc_array_new_count(sizeof(p4est_gloidx_t), (size_t)connectivity->num_trees + 1);                 \
        flat.quadrants = sc_array_new(sizeof(p4est_qcoord_t));                                                        \
        flat.data = sc_array_new(data_size > 0 ? data_size : sizeof(long));                                           \
        sc_array_t* firsts = sc_array_new(sizeof(p4est_gloidx_t));                                                    \
        P##_t* forest = NULL;                                                                                         \
        if (ductile_load_flat_forest(name, comm, DIMS, &flat, firsts)) {                                              \
            forest =                                                                                                  \
                P##_inflate(comm, connectivity, (p4est_gloidx_t*)firsts->array, (p4est_gloidx_t*)flat.trees->array,   \
                            flat.quadrants, data_size > 0 ? flat.data : NULL, user_pointer);                          \
        }                                                                                                             \
        if (forest && data_size == 0) ductile_copy_inner_data(forest->trees, offsetof(P##_quadrant_t, p), flat.data); \
        ductile_destroy_flat_forest(&flat);                                                                           \
        sc_array_destroy(firsts);                                                                                     \
        if (forest) P##_partition(forest, 1, NULL);                                                                   \
        return forest;                                                                                                \
    }

DUCTILE_DEFINE_FOREST(p8est, 3)
#ifndef P4_TO_P8
DUCTILE_DEFINE_FOREST(p4est, 2)
#endif
#undef DUCTILE_DEFINE_FOREST

#endif
