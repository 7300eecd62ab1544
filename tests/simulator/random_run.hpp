#pragma once

#include <map>
#include <string>

namespace ductile::sim {

/// Runs a pool through a storm of random requests and faults, a calm, and its end. Gives how often each kind of event
/// was logged. Throws Error for a broken property. With `is_traced` it prints the messages.
std::map<std::string, int> run_seed(unsigned seed, bool is_traced);

}  // namespace ductile::sim
