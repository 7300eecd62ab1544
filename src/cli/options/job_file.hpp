#pragma once

// `run --file`: what a job file says becomes options of `run`, wherever the command line has not spoken.

#include <string>

#include "cli/options/command_line.hpp"
#include "jobfile/description.hpp"
#include "model/job_spec.hpp"

namespace ductile::cli {

struct RunOptions;

enum class DryRun { no, text, json, jsdl };

/// Follows `run` through its command line, and then completes the job.
class JobFile {
public:
    /// Adds --file and --dry-run. The options under `group_heading` must write to `group`.
    JobFile(CommandLine& line, GroupSpec& group, std::string group_heading, std::string pool_heading);

    /// After each `:` section. Its command may be empty.
    void note_section();
    /// After the last. Reads the file, if there is one, and fills in `description` and `dry_run` either way.
    /// Throws InputError.
    void complete(RunOptions& options);

private:
    void merge(jobfile::Description& file, RunOptions& options);
    void drop_overridden(jobfile::Description& file) const;
    void merge_program(const jobfile::Program& program, size_t index, JobSpec& spec);
    void apply(const jobfile::Setting& setting);
    DryRun choose_dry_run(bool file_asks) const;

    CommandLine& line_;
    GroupSpec& group_;
    std::string group_heading_;
    std::string pool_heading_;
    std::string path_;
    bool is_dry_run_ = false;
    bool as_json_ = false;
    bool as_jsdl_ = false;
    std::vector<jobfile::Program> programs_;
};

}  // namespace ductile::cli
