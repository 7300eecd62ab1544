#pragma once

// Each back end has a namespace of its own, since they use the same names for the same steps.

#include "batch/scheduler.hpp"

namespace ductile::batch {

std::unique_ptr<Scheduler> make_slurm(const Setting& setting);
std::unique_ptr<Scheduler> make_grid_engine(const Setting& setting);
std::unique_ptr<Scheduler> make_pbs(const Setting& setting);
std::unique_ptr<Scheduler> make_lsf(const Setting& setting);
std::unique_ptr<Scheduler> make_htcondor(const Setting& setting);
std::unique_ptr<Scheduler> make_custom(const Setting& setting);

}  // namespace ductile::batch
