// plain_restart_cube save|load FILE BYTES: as plain_restart, for the cube of own_arrays.h, with MPI-IO's subarrays.

#include <mpi.h>
#include <stdio.h>
#include <string.h>

#include "clock.h"
#include "own_arrays.h"

static MPI_Datatype part_of(const ductile_box* box, const int64_t* first, const int64_t* count) {
    int sizes[3], counts[3], starts[3];
    for (int axis = 0; axis < 3; ++axis) {
        sizes[axis] = (int)count[axis];
        counts[axis] = (int)box->count[axis];
        starts[axis] = (int)(box->first[axis] - first[axis]);
    }
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_subarray(3, sizes, counts, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

int main(int argc, char** argv) {
    if (argc < 4) return 2;
    MPI_Init(&argc, &argv);
    int rank = 0, size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int saves = strcmp(argv[1], "save") == 0;
    const int64_t bytes = strtol(argv[3], NULL, 10);
    const ductile_box whole = slab_of(bytes, 0, 0, 1), own = slab_of(bytes, saves ? 0 : 2, rank, size);
    double* cells = malloc(stored_bytes(&own));
    if (saves) visit_slab(cells, &own, 1);
    if (saves && rank == 0) printf("stopped_ms=%f\n", now_ms());

    MPI_File file = MPI_FILE_NULL;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, argv[2], saves ? MPI_MODE_WRONLY | MPI_MODE_CREATE : MPI_MODE_RDONLY, MPI_INFO_NULL,
                  &file);
    MPI_Datatype in_file = part_of(&own, whole.first, whole.count);
    MPI_Datatype in_memory = part_of(&own, own.stored_first, own.stored_count);
    MPI_File_set_view(file, 0, MPI_DOUBLE, in_file, "native", MPI_INFO_NULL);
    if (saves) MPI_File_write_all(file, cells, 1, in_memory, MPI_STATUS_IGNORE);
    if (!saves) MPI_File_read_all(file, cells, 1, in_memory, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Type_free(&in_file);
    MPI_Type_free(&in_memory);

    MPI_Barrier(MPI_COMM_WORLD);
    if (!saves && rank == 0) printf("running_ms=%f\n", now_ms());
    if (!saves && visit_slab(cells, &own, 0) > 0) MPI_Abort(MPI_COMM_WORLD, 1);
    free(cells);
    return MPI_Finalize();
}
