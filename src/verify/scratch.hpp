#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "verify/inputs.hpp"
#include "verify/request.hpp"
#include "verify/run.hpp"

namespace ductile::verify {

/// The folder in which all runs take place, until it is destroyed. Its `work` stands for the root of the file system,
/// and has each input under its whole path. Every run has the same paths, since a program may write them into its
/// files.
class Scratch {
public:
    explicit Scratch(const Request& request);
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch();

    std::string path() const { return root_; }
    const std::vector<std::string>& left_out() const { return inputs_.left_out; }
    /// The group as it runs in the copy.
    GroupSpec in_copy(GroupSpec group) const;

    /// Copies the inputs anew, and gives an empty folder for the run's own files.
    std::string begin_run();
    /// Notes the files that the run has written, and moves the copy out of the way.
    void end_run(Run& run);

private:
    std::filesystem::path copy_of(const std::filesystem::path& path) const;
    std::vector<std::filesystem::path> find_written() const;

    const Request& request_;
    Inputs inputs_;
    std::filesystem::path root_;
    std::map<std::filesystem::path, std::filesystem::file_time_type> untouched_;
    int runs_ = 0;
};

/// Whether a pattern of --compare names the file, or a folder around it. `file` is as in Run::files.
bool matches(const Request& request, const std::string& pattern, const std::string& file);

}  // namespace ductile::verify
