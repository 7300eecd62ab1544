#include "client/renewal/renewable_mpi.hpp"

#include "client/api_guard.hpp"
#include "client/mpi_hooks.hpp"
#include "client/renewal/registrations.hpp"

namespace ductile::client {
namespace {

/// Frees the reference. A handler of the program's own ends with the epoch, like any other handle.
std::optional<MPI_Errhandler> if_predefined(MPI_Errhandler handler) {
    bool is_predefined = handler == MPI_ERRORS_ARE_FATAL || handler == MPI_ERRORS_RETURN;
#ifdef MPI_ERRORS_ABORT
    is_predefined = is_predefined || handler == MPI_ERRORS_ABORT;
#endif
    const auto kept = is_predefined ? std::optional(handler) : std::nullopt;
    if (handler != MPI_ERRHANDLER_NULL) PMPI_Errhandler_free(&handler);
    return kept;
}

}  // namespace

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

    if (handles_) handles_->after_init();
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
    apply_error_handlers();
}

void RenewableMpi::hand_over() {
    if (handles_) handles_->before_epoch();
}

void RenewableMpi::stop(int epoch, const std::vector<MPI_Comm>& lent, const std::function<void()>& free_own) {
    remember_error_handlers();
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

void RenewableMpi::remember_error_handlers() {
    std::array<MPI_Errhandler, 3> handlers{MPI_ERRHANDLER_NULL, MPI_ERRHANDLER_NULL, MPI_ERRHANDLER_NULL};
    PMPI_Comm_get_errhandler(MPI_COMM_WORLD, handlers.data());
    PMPI_Comm_get_errhandler(MPI_COMM_SELF, &handlers[1]);
    PMPI_File_get_errhandler(MPI_FILE_NULL, &handlers[2]);
    for (size_t i = 0; i < handlers.size(); ++i) error_handlers_[i] = if_predefined(handlers[i]);
}

void RenewableMpi::apply_error_handlers() const {
    const auto& [world, self, files] = error_handlers_;
    if (world) PMPI_Comm_set_errhandler(MPI_COMM_WORLD, *world);
    if (self) PMPI_Comm_set_errhandler(MPI_COMM_SELF, *self);
    if (files && *files != MPI_ERRORS_RETURN) PMPI_File_set_errhandler(MPI_FILE_NULL, *files);
}

}  // namespace ductile::client
