// The entry points of <ductile/bindings.h>.

#include <ductile/bindings.h>
#include <ductile/ductile.h>

#include <cstdlib>

#include "base/error.hpp"
#include "client/api/api_guard.hpp"
#include "client/data/tracked_data.hpp"
#include "client/mpi_hooks.hpp"

using namespace ductile;
using namespace ductile::client;

namespace {

void finalize_after_success(int status, void* /*argument*/) {
    if (status != 0) return;
    forget_data();  // Its containers have gone with the runtime.
    ductile_set_error_mode(DUCTILE_ERRORS_ARE_FATAL);
    ductile_finalize();
}

template <class Lend>
int lend_to_fortran(const char* function, ductile_fortran_handle* handle, Lend lend) {
    if (handle == nullptr) return guarded(function, [handle] { require_argument(handle, "comm"); });
    MPI_Comm comm = MPI_COMM_NULL;
    const int result = lend(&comm);
#if defined(MPI_ABI_VERSION) && MPI_ABI_VERSION > 0
    if (result >= 0) *handle = MPI_Comm_toint(comm);
#else
    if (result >= 0) *handle = MPI_Comm_c2f(comm);
#endif
    return result;
}

}  // namespace

int ductile_set_mpi_hooks(const ductile_mpi_hooks* hooks) {
    return guarded(__func__, [hooks] { set_mpi_hooks(hooks); });
}

int ductile_finalize_at_exit() {
    return guarded(__func__, [] {
        set_mpi_hooks(nullptr);
        if (::on_exit(finalize_after_success, nullptr) != 0) throw Error("no memory for an exit handler");
    });
}

int ductile_finalize_library_at_exit(int (*finalize)()) {
    return guarded(__func__, [finalize] {
        auto* const function = reinterpret_cast<void*>(finalize);
        require_argument(function, "finalize");
        const auto after_success = [](int status, void* argument) {
            if (status == 0) reinterpret_cast<int (*)()>(argument)();
        };
        if (::on_exit(after_success, function) != 0) throw Error("no memory for an exit handler");
    });
}

int ductile_group_comm_f(const char* group, ductile_fortran_handle* comm) {
    return lend_to_fortran(__func__, comm, [group](MPI_Comm* lent) { return ductile_group_comm(group, lent); });
}

int ductile_group_intercomm_f(const char* other, ductile_fortran_handle* comm) {
    return lend_to_fortran(__func__, comm, [other](MPI_Comm* lent) { return ductile_group_intercomm(other, lent); });
}

int ductile_newcomers_intercomm_f(ductile_fortran_handle* comm) {
    return lend_to_fortran(__func__, comm, ductile_newcomers_intercomm);
}

int ductile_couple_f(const char* job, ductile_fortran_handle* comm) {
    return lend_to_fortran(__func__, comm, [job](MPI_Comm* lent) { return ductile_couple(job, lent); });
}

int ductile_couple_within_f(const char* job, double timeout_s, ductile_fortran_handle* comm) {
    return lend_to_fortran(__func__, comm, [=](MPI_Comm* lent) { return ductile_couple_within(job, timeout_s, lent); });
}

int ductile_couple_any_f(char* job, double timeout_s, ductile_fortran_handle* comm) {
    return lend_to_fortran(__func__, comm, [=](MPI_Comm* lent) { return ductile_couple_any(job, timeout_s, lent); });
}
