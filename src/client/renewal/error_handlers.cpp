#include "client/renewal/error_handlers.hpp"

#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "client/api/api_guard.hpp"

namespace ductile::client {
namespace {

auto predefined_handlers() {
#ifdef MPI_ERRORS_ABORT
    return std::array{MPI_ERRORS_ARE_FATAL, MPI_ERRORS_RETURN, MPI_ERRORS_ABORT};
#else
    return std::array{MPI_ERRORS_ARE_FATAL, MPI_ERRORS_RETURN};
#endif
}

/// Frees the reference.
unsigned choice_of(MPI_Errhandler handler) {
    const auto predefined = predefined_handlers();
    const auto place = std::ranges::find(predefined, handler) - predefined.begin();
    if (handler != MPI_ERRHANDLER_NULL) PMPI_Errhandler_free(&handler);
    return 1U << place;
}

std::optional<MPI_Errhandler> handler_of(unsigned choice) {
    const auto predefined = predefined_handlers();
    const auto place = static_cast<size_t>(std::countr_zero(choice));
    return std::has_single_bit(choice) && place < predefined.size() ? std::optional(predefined[place]) : std::nullopt;
}

}  // namespace

void ErrorHandlerKeeper::before_finalize() {
    std::array<MPI_Errhandler, 3> handlers{MPI_ERRHANDLER_NULL, MPI_ERRHANDLER_NULL, MPI_ERRHANDLER_NULL};
    PMPI_Comm_get_errhandler(MPI_COMM_WORLD, handlers.data());
    PMPI_Comm_get_errhandler(MPI_COMM_SELF, &handlers[1]);
    PMPI_File_get_errhandler(MPI_FILE_NULL, &handlers[2]);
    std::ranges::transform(handlers, choices_.begin(), choice_of);
}

void ErrorHandlerKeeper::after_init() const {
    if (const auto world = handler_of(choices_[0])) PMPI_Comm_set_errhandler(MPI_COMM_WORLD, *world);
    if (const auto self = handler_of(choices_[1])) PMPI_Comm_set_errhandler(MPI_COMM_SELF, *self);
    const auto files = handler_of(choices_[2]);
    if (files && *files != MPI_ERRORS_RETURN) PMPI_File_set_errhandler(MPI_FILE_NULL, *files);
}

void ErrorHandlerKeeper::pass_to_newcomers(MPI_Comm world, int group, int group_count, bool is_newcomer) {
    std::vector<decltype(choices_)> groups(static_cast<size_t>(group_count));
    auto& own_group = groups.at(static_cast<size_t>(group));
    if (!is_newcomer) own_group = choices_;
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, groups.data(), group_count * static_cast<int>(choices_.size()), MPI_UNSIGNED,
                            MPI_BOR, world),
              "MPI_Allreduce");
    if (!is_newcomer) return;
    choices_ = own_group;
    after_init();
}

}  // namespace ductile::client
