#pragma once

#include <stdexcept>
#include <string>
#include <utility>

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

/// Converts between integer types, and throws where the value would change.
template <class To, class From>
To narrow(From value) {
    if (!std::in_range<To>(value)) throw Error("the number " + std::to_string(value) + " is out of range");
    return static_cast<To>(value);
}

}  // namespace ductile
