#pragma once

// Programs that take no part in a resize. Under `--mode restart`, Ductile reserves the new slots, asks the program to
// stop at the commit, and starts it again at the new size when its last process has gone.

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

// The activations other than `mpi`. These do nothing for a job that has that one.

/// Says which newcomers get a process. One cannot be renumbered, so each gets the lowest index that no stayer has.
void index_plain_processes(const Context& context, const Job& job, Seats& newcomers,
                           const std::vector<MemberId>& leavers);

void review_plain_processes(Context& context, Job& job);

}  // namespace ductile::core
