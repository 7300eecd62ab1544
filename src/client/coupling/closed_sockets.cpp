#include "client/coupling/closed_sockets.hpp"

#include <cstdarg>
#include <string_view>

#include "client/elf/mpi_library.hpp"

namespace ductile::client {
namespace {

/// The function behind MPI_ERRORS_ARE_FATAL. Transports call it with neither a communicator nor a code.
constexpr const char* fatal_handler = "ompi_mpi_errors_are_fatal_comm_handler";

// NOLINTNEXTLINE(cert-dcl50-cpp): the signature is MPI's
void abort_unless_socket_closed(void* comm, int* code, ...) {
    std::va_list rest;
    va_start(rest, code);
    const char* text = va_arg(rest, const char*);
    va_end(rest);
    if (comm == nullptr && code == nullptr && text != nullptr && std::string_view(text) == "Socket closed") return;
    reinterpret_cast<void (*)(void*, int*, ...)>(mpi_internal(fatal_handler))(comm, code, text, nullptr);
}

}  // namespace

void tolerate_closed_sockets() {
    if (!is_open_mpi) return;
    for (const LoadedObject& object : loaded_objects()) {
        if (mpi_part(object) == MpiPart::none) continue;
        object.for_each_import([&object](const Import& import) {
            if (import.kind == Import::Kind::slot && std::string_view(import.symbol) == fatal_handler)
                object.redirect(import, reinterpret_cast<void*>(&abort_unless_socket_closed));
        });
    }
}

}  // namespace ductile::client
