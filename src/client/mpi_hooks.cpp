#include "client/mpi_hooks.hpp"

#include "base/error.hpp"
#include "client/api/api_guard.hpp"
#include "client/handles/call_redirection.hpp"
#include "client/handles/handle_registry.hpp"
#include "client/handles/traffic.hpp"
#include "client/renewal/fabrics.hpp"

namespace ductile::client {
namespace {

ductile_mpi_hooks installed{};

/// While MPI is down, it cannot be asked for the text of an error.
void check_hook(const char* hook, int code, int (*has_happened)(int*), const char* function) {
    const std::string subject = std::string("the `") + hook + "` hook of ductile_set_mpi_hooks ";
    if (code != MPI_SUCCESS) throw Error(subject + "failed with code " + std::to_string(code));
    int answer = 0;
    has_happened(&answer);
    if (answer == 0) throw Error(subject + "did not call " + function);
}

void call_init(int thread_level) {
    const BridgeExclusion exclusion;
    if (installed.init != nullptr) {
        return check_hook("init", installed.init(installed.context, thread_level), PMPI_Initialized, "MPI_Init_thread");
    }
    int provided = 0;
    check_mpi(MPI_Init_thread(nullptr, nullptr, thread_level, &provided), "MPI_Init_thread");
}

}  // namespace

void set_mpi_hooks(const ductile_mpi_hooks* hooks) {
    if (hooks != nullptr && (hooks->init == nullptr || hooks->finalize == nullptr)) {
        throw InputError("it needs both `init` and `finalize`");
    }
    installed = hooks != nullptr ? *hooks : ductile_mpi_hooks{};
}

void init_mpi(int thread_level) {
    CallRedirection* redirection = call_redirection();
    if (redirection != nullptr) redirection->cover_loaded_objects();
    call_init(thread_level);
    if (redirection == nullptr) return;

    int provided = MPI_THREAD_MULTIPLE;
    PMPI_Query_thread(&provided);
    handle_registry().set_shared(provided == MPI_THREAD_MULTIPLE);
    traffic.begin_world(provided == MPI_THREAD_MULTIPLE);
}

void finalize_mpi() {
    if (installed.finalize != nullptr) {
        return check_hook("finalize", installed.finalize(installed.context), PMPI_Finalized, "MPI_Finalize");
    }
    check_mpi(MPI_Finalize(), "MPI_Finalize");
}

}  // namespace ductile::client
