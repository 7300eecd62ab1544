#pragma once

#include <map>
#include <string>

#include "agent/job/member.hpp"
#include "base/room.hpp"
#include "protocol/resize_messages.hpp"

namespace ductile::agent {

/// Of this node, whose name is `node`. The new processes of `hold` have started and sleep.
Room measure_room(const Hold& hold, const std::string& node, const std::map<MemberId, Member>& members);

}  // namespace ductile::agent
