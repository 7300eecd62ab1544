#include "base/error.hpp"

#include <sys/resource.h>

#include <cerrno>
#include <system_error>

namespace ductile {

void throw_errno(const std::string& operation) {
    const int code = errno;
    std::string cause = std::generic_category().message(code);
    if (rlimit limit{}; code == EMFILE && ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        cause += " (the limit is " + std::to_string(limit.rlim_cur) + "; raise it with ulimit -n)";
    }
    throw Error(operation + ": " + cause);
}

}  // namespace ductile
