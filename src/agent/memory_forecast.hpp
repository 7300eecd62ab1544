#pragma once

#include <map>

#include "agent/member.hpp"
#include "model/resize_messages.hpp"

namespace ductile::agent {

/// Throws Error where this node's members would not have the memory for the data that a shrink gives them.
///
/// It is an estimate, made while the resize can still be dropped: each rank's share is taken to grow as its group
/// shrinks. The ranks check again, with exact sizes, before they move anything.
void require_memory_for(const Hold& hold, const std::map<MemberId, Member>& members);

}  // namespace ductile::agent
