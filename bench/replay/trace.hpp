#pragma once

// Workload traces in the Standard Workload Format.

#include <string>
#include <vector>

namespace ductile::replay {

struct TraceJob {
    double arrival = 0;   ///< Seconds, as all times here.
    double run_time = 0;  ///< At `size`.
    double estimate = 0;  ///< The time that was asked for, or the run time where that is unknown or longer.
    int size = 0;
};

struct Trace {
    int slots = 0;
    std::vector<TraceJob> jobs;  ///< In order of arrival.
    int skipped = 0;             ///< Rows without a submit time, a run time or a size, such as cancelled jobs.
};

/// Reads a plain or gzipped file. With `slots` 0 the machine's size comes from the header. Throws InputError.
Trace read_trace(const std::string& path, int slots);

/// The work of all jobs, over what the machine can do between the first arrival and the last.
double offered_load(const Trace& trace);
/// Scales the arrival times. Throws InputError where no scale can give that load.
void set_offered_load(Trace& trace, double load);

}  // namespace ductile::replay
