// plain_restart save|load FILE BYTES posix|mpi-io: the two halves of a resize by stop and restart. Each rank writes or
// reads its share of the file. Nothing is synced to disk, which is the best case for this method.

#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"

static void through_posix(int saves, const char* path, char* data, long share, long offset) {
    const int file = open(path, O_RDWR | O_CREAT, 0600);
    const long done = saves ? pwrite(file, data, (size_t)share, offset) : pread(file, data, (size_t)share, offset);
    if (done != share) MPI_Abort(MPI_COMM_WORLD, 1);
    close(file);
}

static void through_mpi_io(int saves, const char* path, char* data, long share, long offset) {
    MPI_File file = MPI_FILE_NULL;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, path, saves ? MPI_MODE_WRONLY | MPI_MODE_CREATE : MPI_MODE_RDONLY, MPI_INFO_NULL,
                  &file);
    if (saves) {
        MPI_File_write_at(file, offset, data, (int)share, MPI_BYTE, MPI_STATUS_IGNORE);
    } else {
        MPI_File_read_at(file, offset, data, (int)share, MPI_BYTE, MPI_STATUS_IGNORE);
    }
    MPI_File_close(&file);
}

int main(int argc, char** argv) {
    if (argc != 5) return 2;
    MPI_Init(&argc, &argv);
    int rank = 0, size = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const long share = strtol(argv[3], NULL, 10) / size;
    char* data = malloc((size_t)share);
    void (*transfer)(int, const char*, char*, long, long) =
        strcmp(argv[4], "mpi-io") == 0 ? through_mpi_io : through_posix;

    if (strcmp(argv[1], "save") == 0) {
        memset(data, 1, (size_t)share);
        if (rank == 0) printf("stopped_ms=%f\n", now_ms());
        transfer(1, argv[2], data, share, rank * share);
    } else {
        transfer(0, argv[2], data, share, rank * share);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) printf("running_ms=%f\n", now_ms());
    }
    free(data);
    return MPI_Finalize();
}
