#include "base/error.hpp"

#include <cerrno>
#include <system_error>

namespace ductile {

void throw_errno(const std::string& operation) {
    const int code = errno;
    throw Error(operation + ": " + std::generic_category().message(code));
}

}  // namespace ductile
