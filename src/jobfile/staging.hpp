#pragma once

// Copies a job's files before it starts and after it has ended, on this machine.

#include <set>
#include <string>
#include <vector>

#include "jobfile/description.hpp"

namespace ductile::jobfile {

/// Whether both exist, and are one file.
bool is_same_file(const std::string& one, const std::string& other);

enum class Ending {
    success,
    failure,     ///< The job's files may be partial, so they replace no target.
    unfinished,  ///< Nor are they deleted, since the job may be taken up again.
};

class Staging {
public:
    /// All paths must be absolute.
    explicit Staging(std::vector<Transfer> transfers) : transfers_(std::move(transfers)) {}

    /// Copies nothing unless all sources are there and nothing stands in the way. Throws InputError or Error.
    /// A job that `resumes` keeps the copies that it has, since it may have worked on them.
    void stage_in(bool resumes);
    /// Does all that it can, and gives a message for each failure. It deletes nothing once a copy has failed, and
    /// never a source, a target, or a folder that was there before the job.
    std::vector<std::string> stage_out(Ending ending);
    bool has_work_at_end() const;

private:
    std::vector<Transfer> transfers_;
    std::set<std::string> earlier_folders_;
};

}  // namespace ductile::jobfile
