#include "client/renewal/renewable_mpi.hpp"

#include "client/api/api_guard.hpp"
#include "client/mpi_hooks.hpp"
#include "client/renewal/library_reset.hpp"

namespace ductile::client {

RenewableMpi::RenewableMpi(int thread_level, bool is_strict, link::Page& page)
    : thread_level_(thread_level), page_(page) {
    if (CallRedirection* redirection = call_redirection()) handles_.emplace(*redirection, is_strict);
}

void RenewableMpi::start(const Launch& launch) {
    // Not right after MPI_Finalize: in a rank that leaves, an exit handler that asks MPI_Finalized must hear yes.
    if (image_) {
        image_->restore();
    } else {
        image_.emplace();
    }
    capture_registrations();
    signals_.before_init();
    environment_.before_init(launch.environment);
    fabrics_.before_init();
    descriptors_.before_init(launch.pmi_socket);

    init_mpi(thread_level_);

    if (handles_) handles_->reserve_numbers();
    DescriptorSweeper::after_init();
    fabrics_.after_init();
    environment_.after_init();
    signals_.after_init();

    // MPI_Finalize deletes these attributes first, newest to oldest, so this one goes after all of the program's.
    int keyval = MPI_KEYVAL_INVALID;
    check_mpi(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, inside_finalize, &keyval, nullptr),
              "MPI_Comm_create_keyval");
    check_mpi(PMPI_Comm_set_attr(MPI_COMM_SELF, keyval, this), "MPI_Comm_set_attr");
    check_mpi(PMPI_Comm_free_keyval(&keyval), "MPI_Comm_free_keyval");
    error_handlers_.after_init();
}

void RenewableMpi::hand_over() {
    if (handles_) handles_->reserve_numbers();
}

void RenewableMpi::stop(int epoch, const std::vector<MPI_Comm>& lent, const std::function<void()>& free_own) {
    error_handlers_.before_finalize();
    signals_.before_finalize();
    if (handles_) handles_->before_finalize(epoch, lent);
    free_own();

    finalize(Ending::renewal);

    signals_.after_finalize();
    environment_.after_finalize();
    descriptors_.after_finalize();
    if (handles_) handles_->after_finalize();
}

void RenewableMpi::finish() {
    if (handles_) handles_->before_last_finalize();
    finalize(Ending::last);
}

void RenewableMpi::finalize(Ending ending) {
    ending_ = ending;
    page_.stage = link::Stage::finalize;
    finalize_mpi();
    settle_registrations();
    ending_ = Ending::unexpected;
}

int RenewableMpi::inside_finalize(MPI_Comm /*comm*/, int /*keyval*/, void* self, void* /*extra*/) {
    auto& mpi = *static_cast<RenewableMpi*>(self);
    if (mpi.ending_ == Ending::unexpected)
        end_job("the program called MPI_Finalize; call ductile_finalize in its place");
    mpi.page_.stage = link::Stage::finalize_inside;
    or_end_job([&mpi] {
        if (mpi.handles_ && mpi.ending_ == Ending::renewal) mpi.handles_->inside_finalize();
    });
    return MPI_SUCCESS;
}

}  // namespace ductile::client
