#pragma once

#include <string>

namespace ductile::agent {

/// The end of a world's name, such as "from@0". Open MPI 5 fails between nodes where what follows the "@" is negative
/// or has more than 15 bits, so the rest of the number goes before it.
inline std::string world_label(const std::string& stem, int number) {
    constexpr unsigned span = 1U << 15;
    const auto bits = static_cast<unsigned>(number);
    return stem + (bits < span ? "" : std::to_string(bits / span)) + "@" + std::to_string(bits % span);
}

}  // namespace ductile::agent
