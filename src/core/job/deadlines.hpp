#pragma once

// The waits that cannot be given up without harm. Each ends only when nobody has made progress for --resize-timeout.

#include <string>

#include "core/job/job.hpp"

namespace ductile::core {

void receive_inspection(Context& context, Job& job, const std::string& node, const Inspection& inspection);
void review_deadlines(Context& context, Job& job);

}  // namespace ductile::core
