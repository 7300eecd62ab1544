// Carries vectors of every kind from epoch to epoch, and checks each value. It prints "step EPOCH" when it has.
// With an argument, "matrix", "composite" or "smaller", it makes that mistake in a resize of its own.

#include <ductile/petsc.h>
#include <petscdmcomposite.h>

#include "../resizing.h"

enum { most_vectors = 16 };
static Vec vectors[most_vectors];
static char names[most_vectors][16];
static int count;

static int save(void* unused) {
    for (int i = 0; i < count; ++i) PetscCall(ductile_put_vec(names[i], vectors[i]));
    return 0;
}

// Takes over `expected`.
static PetscErrorCode carry(Vec expected) {
    Vec* vector = &vectors[count];
    snprintf(names[count], sizeof names[count], "v%d", count);
    PetscCall(VecDuplicate(expected, vector));
    PetscCall(ductile_is_fresh() ? VecCopy(expected, *vector) : ductile_load_vec(names[count], *vector));
    PetscBool is_equal = PETSC_FALSE;
    PetscCall(VecEqual(expected, *vector, &is_equal));
    EXPECT(is_equal);
    ++count;
    return VecDestroy(&expected);
}

static PetscErrorCode number(Vec vector) {
    PetscInt first = 0, end = 0;
    PetscCall(VecGetOwnershipRange(vector, &first, &end));
    for (PetscInt i = first; i < end; ++i) PetscCall(VecSetValue(vector, i, i + 0.5, INSERT_VALUES));
    PetscCall(VecAssemblyBegin(vector));
    return VecAssemblyEnd(vector);
}

static PetscErrorCode carry_plain(PetscInt own_length, PetscInt length) {
    Vec vector = NULL;
    PetscCall(VecCreateMPI(PETSC_COMM_WORLD, own_length, length, &vector));
    PetscCall(number(vector));
    return carry(vector);
}

static PetscErrorCode carry_ghosted(void) {
    Vec vector = NULL, local = NULL;
    const PetscInt ghost = world_rank() == 0 ? 10 : 0;
    PetscInt own_length = PETSC_DECIDE, length = 11;
    PetscCall(PetscSplitOwnership(PETSC_COMM_WORLD, &own_length, &length));
    PetscCall(VecCreateGhost(PETSC_COMM_WORLD, own_length, length, 1, &ghost, &vector));
    PetscCall(number(vector));
    PetscCall(carry(vector));
    PetscScalar value = 0;
    PetscCall(VecGhostGetLocalForm(vectors[count - 1], &local));
    PetscCall(VecGetValues(local, 1, &own_length, &value));
    EXPECT(ductile_is_fresh() || value == ghost + 0.5);
    return VecGhostRestoreLocalForm(vectors[count - 1], &local);
}

static PetscErrorCode make_grid(PetscInt dims, PetscInt dof, DMBoundaryType boundary, DM* grid) {
    PetscCall(DMDACreate(PETSC_COMM_WORLD, grid));
    PetscCall(DMSetDimension(*grid, dims));
    PetscCall(DMDASetSizes(*grid, 9, dims > 1 ? 10 : 1, dims > 2 ? 11 : 1));
    PetscCall(DMDASetDof(*grid, dof));
    PetscCall(DMDASetStencilWidth(*grid, 2));
    PetscCall(DMDASetBoundaryType(*grid, boundary, boundary, boundary));
    return DMSetUp(*grid);
}

static PetscErrorCode carry_on_grid(PetscInt dims, PetscInt dof, DMBoundaryType boundary) {
    DM grid = NULL;
    Vec natural = NULL, global = NULL, local = NULL;
    PetscCall(make_grid(dims, dof, boundary, &grid));
    PetscCall(DMDACreateNaturalVector(grid, &natural));
    PetscCall(DMCreateGlobalVector(grid, &global));
    PetscCall(DMCreateLocalVector(grid, &local));
    PetscCall(number(natural));
    PetscCall(DMDANaturalToGlobalBegin(grid, natural, INSERT_VALUES, global));
    PetscCall(DMDANaturalToGlobalEnd(grid, natural, INSERT_VALUES, global));
    PetscCall(DMGlobalToLocal(grid, global, INSERT_VALUES, local));
    PetscCall(carry(natural));
    PetscCall(carry(global));
    PetscCall(carry(local));
    return DMDestroy(&grid);
}

static PetscErrorCode carry_all(void) {
    PetscCall(carry_plain(PETSC_DECIDE, 3));
    PetscCall(carry_plain(world_rank() == world_size() - 1 ? 7 : 0, 7));
    PetscCall(carry_ghosted());
    PetscCall(carry_on_grid(1, 2, DM_BOUNDARY_GHOSTED));
    PetscCall(carry_on_grid(2, 1, DM_BOUNDARY_NONE));
    PetscCall(carry_on_grid(2, 3, DM_BOUNDARY_PERIODIC));
    return carry_on_grid(3, 2, DM_BOUNDARY_PERIODIC);
}

static PetscErrorCode make_mistake(const char* mistake) {
    if (world_rank() == 0 && ductile_is_fresh()) ductile_request_size(NULL, "1");
    if (strcmp(mistake, "smaller") == 0) return carry_plain(PETSC_DECIDE, ductile_is_fresh() ? 5 : 4);
    DM grid = NULL, composite = NULL;
    Mat matrix = NULL;
    Vec vector = NULL;
    PetscCall(make_grid(2, 1, DM_BOUNDARY_NONE, &grid));
    if (strcmp(mistake, "matrix") == 0) {
        PetscCall(DMCreateMatrix(grid, &matrix));
        PetscCall(MatCreateVecs(matrix, &vector, NULL));
    } else {
        PetscCall(DMCompositeCreate(PETSC_COMM_WORLD, &composite));
        PetscCall(DMCompositeAddDM(composite, grid));
        PetscCall(DMCreateGlobalVector(composite, &vector));
    }
    return carry(vector);
}

int main(int argc, char** argv) {
    ductile_init(MPI_THREAD_SINGLE);
    ductile_on_save(save, NULL);
    while (ductile_next_epoch()) {
        PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
        PetscCall(argc == 2 ? make_mistake(argv[1]) : carry_all());
        MPI_Barrier(MPI_COMM_WORLD);
        PetscCall(PetscPrintf(PETSC_COMM_WORLD, "step %d\n", ductile_epoch()));
        while (!ductile_should_resize()) usleep(1000);
        while (count > 0) PetscCall(VecDestroy(&vectors[--count]));
        PetscCall(PetscFinalize());
    }
    return ductile_finalize();
}
