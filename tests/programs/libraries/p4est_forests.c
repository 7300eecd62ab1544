// Carries forests of both dimensions from epoch to epoch, and checks each quadrant. It prints "step EPOCH" when it
// has. With an argument it asks for a resize, and then has too few trees.

#include <ductile/p4est.h>
#include <p4est_algorithms.h>
#include <p4est_extended.h>
#include <p8est_algorithms.h>

#include "../resizing.h"

static p4est_t* adapted;  // With its data inside the quadrants.
static p8est_t* tiny;     // With fewer quadrants than there are ranks.

static long mark_of(p4est_topidx_t tree, const p4est_quadrant_t* quadrant) {
    return ((long)quadrant->x << 30) + 3L * quadrant->y + 100 * tree + quadrant->level;
}

static void mark(p4est_t* forest, p4est_topidx_t tree, p4est_quadrant_t* quadrant) {
    quadrant->p.user_long = mark_of(tree, quadrant);
}

static int is_at_edge(p4est_t* forest, p4est_topidx_t tree, p4est_quadrant_t* quadrant) {
    return tree != 1 && quadrant->x == 0 && quadrant->level < 3 + tree;
}

static p4est_t* make_adapted(p4est_connectivity_t* trees) {
    p4est_t* forest = p4est_new(MPI_COMM_WORLD, trees, 0, mark, NULL);
    p4est_refine(forest, 1, is_at_edge, mark);
    return forest;
}

static void check_adapted(p4est_connectivity_t* trees) {
    p4est_t* expected = make_adapted(trees);
    EXPECT(p4est_is_valid(adapted) && p4est_checksum(adapted) == p4est_checksum(expected));
    p4est_destroy(expected);
    for (p4est_topidx_t tree = adapted->first_local_tree; tree <= adapted->last_local_tree; ++tree) {
        sc_array_t* quadrants = &p4est_tree_array_index(adapted->trees, tree)->quadrants;
        for (size_t i = 0; i < quadrants->elem_count; ++i) {
            const p4est_quadrant_t* quadrant = p4est_quadrant_array_index(quadrants, i);
            EXPECT(quadrant->p.user_long == mark_of(tree, quadrant));
        }
    }
}

// The first rank, and all between the second and the last, are left empty.
static void unbalance(void) {
    p4est_locidx_t counts[8] = {0};
    counts[world_size() > 2] = 5;
    counts[world_size() - 1] += (p4est_locidx_t)adapted->global_num_quadrants - 5;
    p4est_partition_given(adapted, counts);
}

static void name_tree(p8est_t* forest, p4est_topidx_t tree, p8est_quadrant_t* quadrant) {
    memcpy(quadrant->p.user_data, tree == 0 ? "ab" : "cd", 3);
}

static void check_tiny(void) {
    EXPECT(p8est_is_valid(tiny) && tiny->global_num_quadrants == 2 && tiny->user_pointer == &tiny);
    for (p4est_topidx_t tree = tiny->first_local_tree; tree <= tiny->last_local_tree; ++tree) {
        sc_array_t* quadrants = &p8est_tree_array_index(tiny->trees, tree)->quadrants;
        EXPECT(strcmp(p8est_quadrant_array_index(quadrants, 0)->p.user_data, tree == 0 ? "ab" : "cd") == 0);
    }
}

static int save(void* unused) { return ductile_put_p4est("adapted", adapted) || ductile_put_p8est("tiny", tiny); }

int main(int argc, char** argv) {
    ductile_init(MPI_THREAD_SINGLE);
    ductile_on_save(save, NULL);
    while (ductile_next_epoch()) {
        sc_init(MPI_COMM_WORLD, 1, 1, NULL, SC_LP_ERROR);
        p4est_init(NULL, SC_LP_ERROR);
        const int is_fresh = ductile_is_fresh();
        p4est_connectivity_t* squares = p4est_connectivity_new_brick(argc == 2 && !is_fresh ? 2 : 3, 1, 0, 0);
        p8est_connectivity_t* cubes = p8est_connectivity_new_twocubes();
        adapted = is_fresh ? make_adapted(squares) : ductile_load_p4est("adapted", MPI_COMM_WORLD, squares, 0, NULL);
        tiny = is_fresh ? p8est_new(MPI_COMM_WORLD, cubes, 3, name_tree, &tiny)
                        : ductile_load_p8est("tiny", MPI_COMM_WORLD, cubes, 3, &tiny);
        check_adapted(squares);
        check_tiny();
        unbalance();
        MPI_Barrier(MPI_COMM_WORLD);
        if (world_rank() == 0) printf("step %d\n", ductile_epoch());
        fflush(stdout);
        if (argc == 2) ductile_request_size(NULL, "1");
        while (!ductile_should_resize()) usleep(1000);

        p4est_destroy(adapted);
        p8est_destroy(tiny);
        p4est_connectivity_destroy(squares);
        p8est_connectivity_destroy(cubes);
        sc_finalize();
    }
    return ductile_finalize();
}
