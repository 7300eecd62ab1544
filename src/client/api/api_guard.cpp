#include "client/api/api_guard.hpp"

#include <ductile/ductile.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>

#include "base/error.hpp"
#include "client/open_streams.hpp"
#include "client/session/agent_link.hpp"
#include "client/session/session.hpp"

namespace ductile::client {
namespace {

std::atomic<ductile_error_mode> error_mode{DUCTILE_ERRORS_ARE_FATAL};
thread_local std::string last_error;

}  // namespace

void end_job(const std::string& cause) noexcept {
    flush_open_streams();
    AgentLink* agent = AgentLink::current();
    if (agent == nullptr || !agent->fail(cause)) {
        static_cast<void>(std::fprintf(stderr, "ductile: %s\n", cause.c_str()));
    }
    if (agent == nullptr && Session::is_mpi_up()) PMPI_Abort(MPI_COMM_WORLD, 1);
    ::_exit(1);
}

std::string describe_current_exception() noexcept {
    try {
        throw;
    } catch (const std::bad_alloc&) {
        return "out of memory";
    } catch (const std::exception& error) {
        return error.what();
    } catch (...) {
        return "a callback threw an exception that has no text";
    }
}

int report_current_exception(const char* function) noexcept {
    const int code = keep_current_exception(function);
    if (error_mode == DUCTILE_ERRORS_ARE_FATAL) end_job(last_error);
    return code;
}

int keep_current_exception(const char* function) noexcept {
    last_error = function + (": " + describe_current_exception());
    try {
        throw;
    } catch (const InputError&) {
        return DUCTILE_ERR_USAGE;
    } catch (...) {
        return DUCTILE_ERR_FAILED;
    }
}

void require_argument(const void* pointer, const char* name) {
    if (pointer == nullptr) throw InputError(std::string("`") + name + "` is NULL");
}

std::string name_from(const char* name, const char* argument) {
    if (given(name, argument) == '\0') throw InputError(std::string(argument) + " is empty");
    return name;
}

int64_t byte_count(size_t bytes, size_t least) {
    if (bytes >= least && bytes <= INT64_MAX) return static_cast<int64_t>(bytes);
    throw InputError("the size in bytes is " + std::to_string(bytes) + ", but must be from " + std::to_string(least) +
                     " to 2^63 - 1");
}

void check_mpi(int code, const char* operation) {
    if (code == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    PMPI_Error_string(code, text.data(), &length);
    throw Error(std::string(operation) + ": " + text.data());
}

}  // namespace ductile::client

using namespace ductile::client;

int ductile_set_error_mode(ductile_error_mode mode) {
    return guarded(__func__, [mode] {
        if (mode != DUCTILE_ERRORS_ARE_FATAL && mode != DUCTILE_ERRORS_RETURN) {
            throw ductile::InputError(std::to_string(mode) +
                                      " is neither DUCTILE_ERRORS_ARE_FATAL nor DUCTILE_ERRORS_RETURN");
        }
        return static_cast<int>(error_mode.exchange(mode));
    });
}

const char* ductile_last_error() { return last_error.c_str(); }

void ductile_abort(const char* cause) { end_job(cause == nullptr ? "the program called ductile_abort" : cause); }
