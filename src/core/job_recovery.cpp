// What a fault means for a job.

#include "core/job.hpp"

namespace ductile::core {

void Job::recover(int status, const std::string& cause) { end(status, cause); }

}  // namespace ductile::core
