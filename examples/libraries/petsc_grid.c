// Two chemicals that react and spread (Gray and Scott's model), on a periodic grid that PETSc cuts as it likes.
// Options: -steps N, and PETSc's own, such as -da_grid_x N.

#include <ductile/petsc.h>

typedef struct {
    PetscScalar a, b;
} Cell;

static PetscInt steps = 1000, step;

static PetscErrorCode seed(DM grid, Vec state) {
    DMDALocalInfo own;
    Cell** cells = NULL;
    PetscCall(DMDAGetLocalInfo(grid, &own));
    PetscCall(DMDAVecGetArray(grid, state, &cells));
    for (PetscInt j = own.ys; j < own.ys + own.ym; ++j) {
        for (PetscInt i = own.xs; i < own.xs + own.xm; ++i) cells[j][i] = (Cell){1, i < 9 && j < 4 + i / 2 ? 0.5 : 0};
    }
    return DMDAVecRestoreArray(grid, state, &cells);
}

static PetscErrorCode advance(DM grid, Vec state, Vec ghosted) {
    DMDALocalInfo own;
    Cell **old = NULL, **cells = NULL;
    PetscCall(DMDAGetLocalInfo(grid, &own));
    PetscCall(DMGlobalToLocal(grid, state, INSERT_VALUES, ghosted));
    PetscCall(DMDAVecGetArrayRead(grid, ghosted, &old));
    PetscCall(DMDAVecGetArray(grid, state, &cells));
    for (PetscInt j = own.ys; j < own.ys + own.ym; ++j) {
        for (PetscInt i = own.xs; i < own.xs + own.xm; ++i) {
            const Cell c = old[j][i], w = old[j][i - 1], e = old[j][i + 1], s = old[j - 1][i], n = old[j + 1][i];
            const PetscScalar reaction = c.a * c.b * c.b;
            cells[j][i].a += 0.16 * (w.a + e.a + s.a + n.a - 4 * c.a) - reaction + 0.02 * (1 - c.a);
            cells[j][i].b += 0.08 * (w.b + e.b + s.b + n.b - 4 * c.b) + reaction - 0.07 * c.b;
        }
    }
    PetscCall(DMDAVecRestoreArrayRead(grid, ghosted, &old));
    return DMDAVecRestoreArray(grid, state, &cells);
}

static PetscErrorCode report(Vec state) {
    PetscReal most = 0;
    PetscCall(VecStrideMax(state, 1, NULL, &most));
    return PetscPrintf(PETSC_COMM_WORLD, "step %" PetscInt_FMT " most %.17g\n", step, (double)most);
}

static int save(void* state) { return ductile_put_vec("state", state); }

static PetscErrorCode run_epoch(void) {
    DM grid = NULL;
    Vec state = NULL, ghosted = NULL;
    PetscCall(PetscOptionsGetInt(NULL, NULL, "-steps", &steps, NULL));
    PetscCall(DMDACreate2d(PETSC_COMM_WORLD, DM_BOUNDARY_PERIODIC, DM_BOUNDARY_PERIODIC, DMDA_STENCIL_STAR, 48, 40,
                           PETSC_DECIDE, PETSC_DECIDE, 2, 1, NULL, NULL, &grid));
    PetscCall(DMSetFromOptions(grid));
    PetscCall(DMSetUp(grid));
    PetscCall(DMCreateGlobalVector(grid, &state));
    PetscCall(DMCreateLocalVector(grid, &ghosted));

    PetscCall(ductile_is_fresh() ? seed(grid, state) : ductile_load_vec("state", state));
    ductile_on_save(save, state);
    while (step < steps && !ductile_should_resize()) {
        PetscCall(advance(grid, state, ghosted));
        if (++step % 100 == 0) PetscCall(report(state));
    }

    PetscCall(VecDestroy(&ghosted));
    PetscCall(VecDestroy(&state));
    return DMDestroy(&grid);
}

int main(int argc, char** argv) {
    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_replicated("step", &step, sizeof step);
    while (ductile_next_epoch()) {
        // MPI is up already, so PETSc neither starts nor ends it.
        PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
        PetscCall(run_epoch());
        PetscCall(PetscFinalize());
    }
    ductile_finalize();
}
