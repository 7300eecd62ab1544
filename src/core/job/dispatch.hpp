#pragma once

// Hands each message and each review to the side of a job that it concerns.

#include <string>

#include "core/job/job.hpp"

namespace ductile::core {

/// These give false for a message that is not one of a job's.
bool receive_from_agent(Context& context, Job& job, const std::string& node, const Packet& packet);
/// The same for what several nodes can have said at once; see protocol/merging.hpp.
bool receive_answer(Context& context, Job& job, const NodeSet& from, const Packet& packet);
bool receive_from_client(Context& context, Job& job, const Packet& packet);

void review_job(Context& context, Job& job);

/// The coordinator's clock has stood still for that long, while wall times ran on. One that was only held up was most
/// likely suspended with its batch job, and schedulers do not count that.
void make_up_for(Job& job, Duration absence, bool was_dead);

// The waits that cannot be given up without harm. Each ends only when nobody has made progress for --resize-timeout.

void receive_inspection(Context& context, Job& job, const std::string& node, const Inspection& inspection);
void review_deadlines(Context& context, Job& job);

}  // namespace ductile::core
