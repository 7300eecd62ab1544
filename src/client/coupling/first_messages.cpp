#include "client/coupling/first_messages.hpp"

#include <algorithm>

#include "client/api/api_guard.hpp"
#include "client/elf/mpi_library.hpp"

namespace ductile::client {
namespace {

constexpr int largest_greeted_world = 128;
constexpr int greeting_tag = 0;

void greet(MPI_Comm comm, int rank) {
    check_mpi(PMPI_Send(nullptr, 0, MPI_BYTE, rank, greeting_tag, comm), "MPI_Send");
}

void await_greeting(MPI_Comm comm, int rank) {
    check_mpi(PMPI_Recv(nullptr, 0, MPI_BYTE, rank, greeting_tag, comm, MPI_STATUS_IGNORE), "MPI_Recv");
}

}  // namespace

void greet_own_ranks(MPI_Comm world) {
    int rank = 0;
    int size = 0;
    PMPI_Comm_rank(world, &rank);
    PMPI_Comm_size(world, &size);
    if (is_open_mpi || size > largest_greeted_world) return;
    for (int lower = 0; lower < rank; ++lower) await_greeting(world, lower);
    for (int higher = rank + 1; higher < size; ++higher) greet(world, higher);
}

void greet_remote_ranks(MPI_Comm intercomm, bool speaks_first) {
    int size = 0;
    int remote_size = 0;
    PMPI_Comm_size(intercomm, &size);
    PMPI_Comm_remote_size(intercomm, &remote_size);
    if (is_open_mpi || std::max(size, remote_size) > largest_greeted_world) return;
    for (int rank = 0; rank < remote_size; ++rank) (speaks_first ? greet : await_greeting)(intercomm, rank);
}

}  // namespace ductile::client
