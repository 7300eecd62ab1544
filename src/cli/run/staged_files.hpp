#pragma once

#include "base/descriptor.hpp"
#include "cli/options/run_options.hpp"
#include "jobfile/staging.hpp"

namespace ductile::cli {

/// The files that a job file names, around one run of the job.
class StagedFiles {
public:
    /// Stages files in, makes them this process's standard input and output, and points `options` to the file for
    /// errors and to programs in their working directories. Throws InputError or Error.
    explicit StagedFiles(RunOptions& options);

    /// Stages files out, unless the job never started, may still run, or is to be resumed. Gives the job's status, or 1
    /// in place of 0 when something could not be done.
    int finish(const JobOutcome& outcome);

private:
    jobfile::Staging staging_;
    bool is_resumable_;
    Descriptor errors_;
};

}  // namespace ductile::cli
