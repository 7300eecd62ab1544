#pragma once

// A target takes any bytes. It may refuse them, but what it accepts must have the properties that it checks.

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string_view>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace ductile::fuzz {

inline std::string_view as_text(const uint8_t* data, size_t size) {
    return {reinterpret_cast<const char*>(data), size};
}

inline void require(bool holds, std::string_view property) {
    if (holds) return;
    std::cerr << "this does not hold: " << property << '\n';
    std::abort();
}

}  // namespace ductile::fuzz
