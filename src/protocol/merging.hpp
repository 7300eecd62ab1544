#pragma once

// Answers that many nodes give at once become one on their way up the tree of agents. The coordinator's logic takes
// that as the answer of each.

#include <string>

#include "base/packet.hpp"

namespace ductile {

// All of these throw Error for a garbled packet.

/// The same for all nodes' answers to one question, and for no others.
std::string topic_of(const Packet& answer);
bool is_mergeable(const Packet& answer);
/// One answer that says all that two mergeable ones of a topic say.
Packet merge_answers(const Packet& one, const Packet& other);

}  // namespace ductile
