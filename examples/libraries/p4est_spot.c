// A hot spot circles over two trees, and the mesh follows it. Each quadrant sums the heat that it has received.
// Usage: p4est_spot STEPS. With -DIN_3D it uses p8est.

#ifdef IN_3D
#include <p4est_to_p8est.h>
#include <p8est_extended.h>
#else
#include <p4est_extended.h>
#endif
#include <ductile/p4est.h>

enum { finest_level = 7 - P4EST_DIM };
static long step;

static double* heat_of(const p4est_quadrant_t* quadrant) { return quadrant->p.user_data; }

static double distance_to_spot(p4est_topidx_t tree, const p4est_quadrant_t* quadrant) {
    const double half = P4EST_QUADRANT_LEN(quadrant->level) / 2.0, angle = 0.05 * (double)step;
    const double x = tree + (quadrant->x + half) / P4EST_ROOT_LEN, y = (quadrant->y + half) / P4EST_ROOT_LEN;
    return hypot(x - 1 - 0.7 * cos(angle), y - 0.5 - 0.3 * sin(angle)) - 1.5 * half / P4EST_ROOT_LEN;
}

static int is_near(p4est_t* forest, p4est_topidx_t tree, p4est_quadrant_t* quadrant) {
    return quadrant->level < finest_level && distance_to_spot(tree, quadrant) < 0.05;
}

static int is_far(p4est_t* forest, p4est_topidx_t tree, p4est_quadrant_t** family) {
    return family[0]->level > 1 && distance_to_spot(tree, family[0]) > 0.2;
}

static int cost_of(p4est_t* forest, p4est_topidx_t tree, p4est_quadrant_t* quadrant) {
    return 1 + 9 * is_near(forest, tree, quadrant);
}

static void make_cold(p4est_t* forest, p4est_topidx_t tree, p4est_quadrant_t* quadrant) { *heat_of(quadrant) = 0; }

static void pass_on_heat(p4est_t* forest, p4est_topidx_t tree, int olds, p4est_quadrant_t** old, int heirs,
                         p4est_quadrant_t** heir) {
    double sum = 0;
    for (int i = 0; i < olds; ++i) sum += *heat_of(old[i]);
    for (int i = 0; i < heirs; ++i) *heat_of(heir[i]) = sum / olds;
}

// Gives this rank's part of a checksum of the heat and where it is.
static uint64_t advance(p4est_t* forest) {
    p4est_refine_ext(forest, 0, -1, is_near, NULL, pass_on_heat);
    p4est_partition(forest, 1, cost_of);
    p4est_coarsen_ext(forest, 0, 0, is_far, NULL, pass_on_heat);
    uint64_t checksum = 0, place = forest->global_first_quadrant[forest->mpirank], bits = 0;
    for (p4est_topidx_t tree = forest->first_local_tree; tree <= forest->last_local_tree; ++tree) {
        sc_array_t* quadrants = &p4est_tree_array_index(forest->trees, tree)->quadrants;
        for (size_t i = 0; i < quadrants->elem_count; ++i) {
            const p4est_quadrant_t* quadrant = p4est_quadrant_array_index(quadrants, i);
            *heat_of(quadrant) += exp(-5 * distance_to_spot(tree, quadrant));
            memcpy(&bits, heat_of(quadrant), sizeof bits);
            checksum += bits * (2 * place++ + 1);
        }
    }
    return checksum;
}

static void report(const p4est_t* forest, uint64_t part) {
    uint64_t checksum = 0;
    MPI_Reduce(&part, &checksum, 1, MPI_UINT64_T, MPI_SUM, 0, forest->mpicomm);
    if (forest->mpirank != 0) return;
    printf("step %ld quadrants %ld checksum %016lx\n", step, (long)forest->global_num_quadrants, checksum);
    fflush(stdout);
}

static int save(void* forest) { return ductile_put_p4est("forest", forest); }

static void run_epoch(long steps) {
#ifdef IN_3D
    p4est_connectivity_t* trees = p8est_connectivity_new_brick(2, 1, 1, 0, 0, 0);
#else
    p4est_connectivity_t* trees = p4est_connectivity_new_brick(2, 1, 0, 0);
#endif
    p4est_t* forest = ductile_is_fresh() ? p4est_new(MPI_COMM_WORLD, trees, sizeof(double), make_cold, NULL)
                                         : ductile_load_p4est("forest", MPI_COMM_WORLD, trees, sizeof(double), NULL);
    ductile_on_save(save, forest);
    while (step < steps && !ductile_should_resize()) {
        const uint64_t checksum = advance(forest);
        if (++step % 100 == 0) report(forest, checksum);
    }
    p4est_destroy(forest);
    p4est_connectivity_destroy(trees);
}

int main(int argc, char** argv) {
    char* end = NULL;
    const long steps = argc == 2 ? strtol(argv[1], &end, 10) : 0;
    if (steps < 1 || *end != '\0') return fputs("usage: p4est_spot STEPS\n", stderr), 2;

    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_replicated("step", &step, sizeof step);
    while (ductile_next_epoch()) {
        sc_init(MPI_COMM_WORLD, 0, 0, NULL, SC_LP_ERROR);
        p4est_init(NULL, SC_LP_ERROR);
        run_epoch(steps);
        sc_finalize();
    }
    ductile_finalize();
}
