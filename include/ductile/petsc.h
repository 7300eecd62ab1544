/* Save and load a PETSc Vec. All of it is in this header, so that libductile does not link PETSc.

   The vectors of a DMDA, global or local, go by their grid points, so each epoch's DMDA may be cut as PETSc likes.
   Other vectors go by their global indices, which must mean the same at every size. Errors are PETSc's. */
#ifndef DUCTILE_PETSC_H
#define DUCTILE_PETSC_H

#include <ductile/ductile.h>
#include <petscdmda.h>

/* Inside `save`. Ghost values are left out. */
static inline PetscErrorCode ductile_put_vec(const char* name, Vec vector);
/* Collective in the group, in an epoch that is not fresh. It calls ductile_load, and updates the ghost values. */
static inline PetscErrorCode ductile_load_vec(const char* name, Vec vector);

/* The rest is private. */

typedef struct {
    ductile_box box;
    size_t cell_bytes;
    int64_t extent[3];
    DM ghosted_grid; /* The DMDA of a local vector. */
    PetscBool has_local_form;
} ductile_vec_share;

static inline PetscErrorCode ductile_share_of_grid_vec(const char* name, Vec vector, DM grid,
                                                       ductile_vec_share* share) {
    PetscInt dims, dof, length, extent[3], first[3], count[3], stored_first[3], stored_count[3];
    PetscFunctionBeginUser;
    PetscCall(
        DMDAGetInfo(grid, &dims, extent, extent + 1, extent + 2, NULL, NULL, NULL, &dof, NULL, NULL, NULL, NULL, NULL));
    PetscCall(DMDAGetCorners(grid, first, first + 1, first + 2, count, count + 1, count + 2));
    PetscCall(DMDAGetGhostCorners(grid, stored_first, stored_first + 1, stored_first + 2, stored_count,
                                  stored_count + 1, stored_count + 2));
    PetscCall(VecGetLocalSize(vector, &length));
    if (length != dof * count[0] * count[1] * count[2]) {
        PetscCheck(length == dof * stored_count[0] * stored_count[1] * stored_count[2], PETSC_COMM_SELF,
                   PETSC_ERR_ARG_SIZ, "\"%s\" is neither a global nor a local vector of its DMDA", name);
        share->ghosted_grid = grid;
    }
    share->cell_bytes = (size_t)dof * sizeof(PetscScalar);
    share->box.dims = (int)dims;
    share->box.column_major = 1;
    for (int d = 0; d < dims; ++d) {
        share->extent[d] = extent[d];
        share->box.first[d] = first[d];
        share->box.count[d] = count[d];
        share->box.stored_first[d] = share->ghosted_grid ? stored_first[d] : first[d];
        share->box.stored_count[d] = share->ghosted_grid ? stored_count[d] : count[d];
    }
    PetscFunctionReturn(0);
}

static inline PetscErrorCode ductile_share_of_plain_vec(const char* name, Vec vector, ductile_vec_share* share) {
    PetscInt length, first, end;
    ISLocalToGlobalMapping numbering;
    Vec local_form;
    PetscFunctionBeginUser;
    PetscCall(VecGhostGetLocalForm(vector, &local_form));
    share->has_local_form = local_form && local_form != vector ? PETSC_TRUE : PETSC_FALSE;
    PetscCall(VecGhostRestoreLocalForm(vector, &local_form));
    /* MatCreateVecs gives such a vector for the matrix of a DMDA. By index, it would come back scrambled. */
    PetscCall(VecGetLocalToGlobalMapping(vector, &numbering));
    PetscCheck(!numbering || share->has_local_form, PETSC_COMM_SELF, PETSC_ERR_ARG_WRONG,
               "\"%s\" is numbered by a mesh but has no DM, so its order may change with the number of ranks; "
               "name its DMDA with VecSetDM, or use ductile_put_ids",
               name);
    PetscCall(VecGetSize(vector, &length));
    PetscCall(VecGetOwnershipRange(vector, &first, &end));
    share->cell_bytes = sizeof(PetscScalar);
    share->extent[0] = length;
    share->box.dims = 1;
    share->box.column_major = 1;
    share->box.first[0] = first;
    share->box.count[0] = end - first;
    PetscFunctionReturn(0);
}

static inline PetscErrorCode ductile_share_of_vec(const char* name, Vec vector, ductile_vec_share* share) {
    DM mesh;
    DMType type = NULL;
    PetscFunctionBeginUser;
    PetscCheck(vector, PETSC_COMM_SELF, PETSC_ERR_ARG_NULL, "the Vec for \"%s\" is NULL", name);
    PetscCall(PetscMemzero(share, sizeof *share));
    PetscCall(VecGetDM(vector, &mesh));
    if (mesh) PetscCall(DMGetType(mesh, &type));
    /* A solver that is given no DM makes a shell for itself. */
    if (!type || strcmp(type, DMSHELL) == 0) {
        PetscCall(ductile_share_of_plain_vec(name, vector, share));
    } else {
        PetscCheck(strcmp(type, DMDA) == 0, PETSC_COMM_SELF, PETSC_ERR_SUP,
                   "\"%s\" belongs to a DM of type %s, whose order changes with the number of ranks; "
                   "use ductile_put_ids, with ids that do not",
                   name, type);
        PetscCall(ductile_share_of_grid_vec(name, vector, mesh, share));
    }
    PetscFunctionReturn(0);
}

static inline PetscErrorCode ductile_put_vec(const char* name, Vec vector) {
    ductile_vec_share share;
    const PetscScalar* values;
    PetscFunctionBeginUser;
    PetscCall(ductile_share_of_vec(name, vector, &share));
    PetscCall(VecGetArrayRead(vector, &values));
    const int result = ductile_put_box(name, values, share.cell_bytes, &share.box);
    PetscCall(VecRestoreArrayRead(vector, &values));
    PetscCheck(result >= 0, PETSC_COMM_SELF, PETSC_ERR_LIB, "%s", ductile_last_error());
    PetscFunctionReturn(0);
}

static inline PetscErrorCode ductile_load_vec(const char* name, Vec vector) {
    ductile_vec_share share;
    ductile_box saved;
    PetscScalar* values;
    PetscFunctionBeginUser;
    PetscCall(ductile_share_of_vec(name, vector, &share));
    PetscCheck(ductile_saved_box(name, &saved) >= 0, PETSC_COMM_SELF, PETSC_ERR_LIB, "%s", ductile_last_error());
    for (int d = 0; d < share.box.dims && saved.dims == share.box.dims; ++d) {
        PetscCheck(saved.count[d] == share.extent[d], PETSC_COMM_SELF, PETSC_ERR_ARG_SIZ,
                   "\"%s\" was saved with %lld points along %c, but this Vec has %lld", name, (long long)saved.count[d],
                   "xyz"[d], (long long)share.extent[d]);
    }
    PetscCall(VecGetArray(vector, &values));
    const int has_loaded = ductile_get_box(name, values, share.cell_bytes, &share.box) >= 0 && ductile_load() >= 0;
    PetscCall(VecRestoreArray(vector, &values));
    PetscCheck(has_loaded, PETSC_COMM_SELF, PETSC_ERR_LIB, "%s", ductile_last_error());
    if (share.ghosted_grid) {
        PetscCall(DMLocalToLocalBegin(share.ghosted_grid, vector, INSERT_VALUES, vector));
        PetscCall(DMLocalToLocalEnd(share.ghosted_grid, vector, INSERT_VALUES, vector));
    } else if (share.has_local_form) {
        PetscCall(VecGhostUpdateBegin(vector, INSERT_VALUES, SCATTER_FORWARD));
        PetscCall(VecGhostUpdateEnd(vector, INSERT_VALUES, SCATTER_FORWARD));
    }
    PetscFunctionReturn(0);
}

#endif
