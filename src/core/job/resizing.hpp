#pragma once

// A job's attempts at other sizes. The planner decides on them; this carries them out.

#include <string>

#include "core/job/job.hpp"
#include "protocol/process_messages.hpp"

namespace ductile::core {

/// For a steady job. Gives the newcomers their member ids.
void begin_resize(Context& context, Job& job, ResizePlan plan);
/// Gives up a resize, if there is one that has not been committed, without holding it against the job.
void abandon_resize(Context& context, Job& job, const std::string& cause);
/// Gives up one that has not been committed, and lets the job rest.
void resize_failed(Context& context, Job& job, const std::string& cause);

/// For the agents' answers in an agreement.
void follow_agreement(Context& context, Job& job, const NodeSet& from, const Packet& packet);
/// For a process on which the job does not depend.
void newcomer_failed(Context& context, Job& job, const MemberFailed& failed);
void members_have_crossed(Context& context, Job& job, const MemberReports& reports);
void review_resize(Context& context, Job& job);

/// These nodes are used last, and are not offered, for a while.
void avoid_nodes(Context& context, Job& job, NodeNames nodes);
void stop_resting(Context& context, Job& job);

}  // namespace ductile::core
