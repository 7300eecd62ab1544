#pragma once

// What a job's processes report, and what their ends mean for the job.

#include <string>

#include "core/job/job.hpp"
#include "protocol/process_messages.hpp"

namespace ductile::core {

void member_reached(Context& context, Job& job, const MemberReached& reached);
void member_failed(Context& context, Job& job, const MemberFailed& failed);
void member_exited(Context& context, Job& job, const MemberExited& exited);

void node_joined(Context& context, Job& job, const std::string& node);
/// Comes while the node is still in the pool's state.
void node_leaves(Context& context, Job& job, const std::string& node, const std::string& cause);

}  // namespace ductile::core
