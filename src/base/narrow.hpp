#pragma once

#include <string>
#include <utility>

#include "base/error.hpp"

namespace ductile {

/// Converts between integer types, and throws where the value would change.
template <class To, class From>
To narrow(From value) {
    if (!std::in_range<To>(value)) throw Error("the number " + std::to_string(value) + " is out of range");
    return static_cast<To>(value);
}

}  // namespace ductile
