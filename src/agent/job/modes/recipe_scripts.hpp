#pragma once

// How the scripts of a recipe are run. docs/reference/recipes.md says what they can rely on.

#include <string>
#include <vector>

#include "agent/job/local_job.hpp"
#include "agent/process/process_table.hpp"
#include "protocol/planned_resize.hpp"

namespace ductile::agent {

/// What `before-start` has settled for one start of the program.
struct PreparedStart {
    std::string stop_file;  ///< Both are absolute, or empty.
    std::string progress_file;
    std::vector<std::string> command;

    /// Takes what a StartScript has given: the two files and at least one word, each with a zero byte after it.
    static PreparedStart parse(const std::string& text, const std::string& directory);
};

/// Runs `after-end` here, for a program that has finished. Gives how it failed, or nothing. Throws Error.
std::string run_closing_script(const JobSpec& spec);

/// What runs on rank 0's node before a start: `after-end` if there was an earlier one, and then `before-start`.
class StartScript {
public:
    /// `on_done` may destroy it. Throws Error.
    using OnDone = std::function<void(io::ExitStatus exit, const std::string& result)>;
    StartScript(LocalJob& job, const StartMembers& start, OnDone on_done);

    /// As if it were rank 0, for the coordinator's deadline.
    Whereabouts locate(const ProcessTable& table);

private:
    Member stand_in_;
    Descriptor result_;
};

}  // namespace ductile::agent
