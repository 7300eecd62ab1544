#pragma once

#include <cstdint>
#include <string>
#include <type_traits>

namespace ductile::client {

/// Shows `cause` to the user, once however many ranks report one, and ends the whole job. For errors that leave other
/// ranks waiting, whatever the error mode is.
[[noreturn]] void end_job(const std::string& cause) noexcept;

/// For a catch block.
std::string describe_current_exception() noexcept;

/// For a catch block. Ends the job with "`function`: what", or keeps that for ductile_last_error and gives the code:
/// DUCTILE_ERR_USAGE for an InputError, else DUCTILE_ERR_FAILED.
int report_current_exception(const char* function) noexcept;

/// The same for an error that must not end the job, whatever the error mode is.
int keep_current_exception(const char* function) noexcept;

/// The body of every C entry point: `return guarded(__func__, [&] { ... });`. A body that returns nothing gives 0.
template <class Body>
int guarded(const char* function, Body&& body) noexcept {
    try {
        if constexpr (std::is_void_v<decltype(body())>) {
            body();
            return 0;
        } else {
            return body();
        }
    } catch (...) {
        return report_current_exception(function);
    }
}

/// For work that other ranks depend on: whatever it throws ends the job.
template <class Body>
auto or_end_job(Body&& body) noexcept {
    try {
        return body();
    } catch (...) {
        end_job(describe_current_exception());
    }
}

/// These throw InputError for a null pointer, an empty name, or a size out of range.
void require_argument(const void* pointer, const char* name);
template <class T>
T& given(T* pointer, const char* argument) {
    require_argument(pointer, argument);
    return *pointer;
}
std::string name_from(const char* name, const char* argument = "name");
int64_t byte_count(size_t bytes, size_t least = 1);

/// Throws Error with MPI's text unless `code` is MPI_SUCCESS.
void check_mpi(int code, const char* operation);

}  // namespace ductile::client
