// Implicit 2-D heat diffusion with PETSc. Options: -size N, -steps N, and PETSc's own, such as -ksp_type and -pc_type.
// A file called STOP ends the run.
//
// PETSc and all of its objects live inside an epoch. The solution's values are Ductile's, and a Vec wraps them.

#include <ductile/ductile.h>
#include <petscksp.h>
#include <unistd.h>

static const PetscReal diffusion = 0.01;  // Per step, in cells squared.
static PetscInt size = 64, steps = 100, step;
static ductile_block cells;

// Backward Euler, with the temperature 0 all around the plate.
static PetscErrorCode assemble(Mat* matrix) {
    const PetscInt first = (PetscInt)cells.first, count = (PetscInt)cells.count;
    PetscCall(MatCreateAIJ(PETSC_COMM_WORLD, count, count, size * size, size * size, 5, NULL, 4, NULL, matrix));
    for (PetscInt cell = first; cell < first + count; ++cell) {
        const PetscInt row = cell / size, column = cell % size;
        // PETSc skips negative indices.
        const PetscInt stencil[5] = {cell, row > 0 ? cell - size : -1, row < size - 1 ? cell + size : -1,
                                     column > 0 ? cell - 1 : -1, column < size - 1 ? cell + 1 : -1};
        const PetscScalar weights[5] = {1 + 4 * diffusion, -diffusion, -diffusion, -diffusion, -diffusion};
        PetscCall(MatSetValues(*matrix, 1, &cell, 5, stencil, weights, INSERT_VALUES));
    }
    PetscCall(MatAssemblyBegin(*matrix, MAT_FINAL_ASSEMBLY));
    return MatAssemblyEnd(*matrix, MAT_FINAL_ASSEMBLY);
}

static PetscErrorCode fill_unevenly(Vec vector) {
    PetscScalar* values = NULL;
    PetscCall(VecGetArray(vector, &values));
    for (int64_t i = 0; i < cells.count; ++i) values[i] = (PetscScalar)((cells.first + i) % 1009);
    return VecRestoreArray(vector, &values);
}

static int is_done(void) {
    int done = step >= steps || (cells.first == 0 && access("STOP", F_OK) == 0);
    MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_INT, MPI_LOR, PETSC_COMM_WORLD);
    return done;
}

// The overlap with the first state shows values that are in the wrong place.
static PetscErrorCode report(Vec u, Vec scratch) {
    PetscScalar overlap = 0;
    PetscCall(fill_unevenly(scratch));
    PetscCall(VecDot(u, scratch, &overlap));
    return PetscPrintf(PETSC_COMM_WORLD, "steps %" PetscInt_FMT " overlap %.12e\n", step, PetscRealPart(overlap));
}

static PetscErrorCode run_epoch(void) {
    PetscCall(PetscOptionsGetInt(NULL, NULL, "-size", &size, NULL));
    PetscCall(PetscOptionsGetInt(NULL, NULL, "-steps", &steps, NULL));
    PetscCheck(size >= 1 && size <= 40000, PETSC_COMM_WORLD, PETSC_ERR_USER_INPUT, "-size must be 1 to 40000");
    ductile_track_block("u", &cells, (int64_t)size * size, sizeof(PetscScalar));

    Vec u = NULL, before = NULL;
    PetscCall(VecCreateMPIWithArray(PETSC_COMM_WORLD, 1, (PetscInt)cells.count, size * size, cells.data, &u));
    PetscCall(VecDuplicate(u, &before));
    if (ductile_is_fresh()) PetscCall(fill_unevenly(u));

    Mat matrix = NULL;
    KSP solver = NULL;
    PetscCall(assemble(&matrix));
    PetscCall(KSPCreate(PETSC_COMM_WORLD, &solver));
    PetscCall(KSPSetOperators(solver, matrix, matrix));
    PetscCall(KSPSetType(solver, KSPCG));
    PetscCall(KSPSetTolerances(solver, 1e-14, PETSC_DEFAULT, PETSC_DEFAULT, PETSC_DEFAULT));
    PetscCall(KSPSetErrorIfNotConverged(solver, PETSC_TRUE));
    PetscCall(KSPSetFromOptions(solver));

    const PetscInt first_step = step;
    int done = 0;
    for (; !(done = is_done()) && !ductile_should_resize(); ++step) {
        PetscCall(VecCopy(u, before));
        PetscCall(KSPSolve(solver, before, u));
        if (step > first_step) continue;
        PetscCall(PetscPrintf(PETSC_COMM_WORLD, "epoch %d began at step %" PetscInt_FMT "\n", ductile_epoch(), step));
    }
    if (done) PetscCall(report(u, before));

    PetscCall(KSPDestroy(&solver));
    PetscCall(MatDestroy(&matrix));
    PetscCall(VecDestroy(&before));
    return VecDestroy(&u);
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
    free(cells.data);
}
