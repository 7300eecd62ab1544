#pragma once

// `--mode restart`. Ductile reserves the new slots, asks the program to stop at the commit, and starts it again at the
// new size when its last process has gone.

#include <string>

#include "core/job/job.hpp"
#include "protocol/process_messages.hpp"

namespace ductile::core {

bool is_asked_to_stop(const Job& job, MemberId member);
/// For such a member, while it still has its process in the pool's state.
void judge_stop(Context& context, Job& job, const MemberExited& exited);

/// It has just been started with another extent than the one that worked, and goes back to that if it fails.
bool is_on_probation(const Context& context, const Job& job);
/// What to add to the cause of a failure; empty unless the program has just been started again.
std::string restart_hint(const Context& context, const Job& job);

}  // namespace ductile::core
