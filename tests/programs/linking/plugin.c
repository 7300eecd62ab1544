// A library for late_loader that keeps its first communicator.

#include <mpi.h>

void use_communicator(void) {
    static MPI_Comm comm = MPI_COMM_NULL;
    if (comm == MPI_COMM_NULL) MPI_Comm_dup(MPI_COMM_SELF, &comm);
    int numbers[2] = {0};
    MPI_Sendrecv(numbers, 1, MPI_INT, 0, 0, numbers + 1, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
}
