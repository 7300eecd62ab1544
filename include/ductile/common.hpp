// Errors of the C++ API. Programs include <ductile/ductile.hpp>.
#ifndef DUCTILE_COMMON_HPP
#define DUCTILE_COMMON_HPP

#include <ductile/common.h>

#include <stdexcept>

namespace ductile {

class Exception : public std::runtime_error {
public:
    Exception(int code, const char* text) : std::runtime_error(text), code_(code) {}
    /// DUCTILE_ERR_FAILED or DUCTILE_ERR_USAGE.
    int code() const noexcept { return code_; }

private:
    int code_;
};

namespace detail {

/// Passes on a result of the C API, or throws for a negative one.
inline int checked(int result) {
    if (result < 0) throw Exception(result, ductile_last_error());
    return result;
}

}  // namespace detail
}  // namespace ductile

#endif
