#pragma once

#include <string>

namespace ductile::sim {

/// Plays the commands of a scenario (tests/scenarios/README.md), and gives the same text with today's transcripts.
/// Throws Error for a bad command or a broken property.
std::string play_scenario(const std::string& text);

}  // namespace ductile::sim
