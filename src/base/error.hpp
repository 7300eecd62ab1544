#pragma once

#include <stdexcept>
#include <string>

namespace ductile {

/// A failure whose text is ready for the user: the operation, the value, the cause and the next step.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Bad usage or input, as opposed to something that went wrong. Commands exit with 2 for it.
class InputError : public Error {
public:
    using Error::Error;
};

/// Throws "`operation`: <what errno says>".
[[noreturn]] void throw_errno(const std::string& operation);

}  // namespace ductile
