#pragma once

// Answers that many nodes give at once become one on their way up the tree of agents. The coordinator's logic takes
// that as the answer of each.

#include <optional>
#include <string>

#include "base/packet.hpp"

namespace ductile {

/// The same for all nodes' answers to one question, and for no others. Throws Error.
std::string topic_of(const Packet& answer);
/// One answer that says all that two of a topic say, if there can be one. Throws Error.
std::optional<Packet> merge_answers(const Packet& one, const Packet& other);

}  // namespace ductile
