#pragma once

#include <string_view>

#include "jobfile/description.hpp"
#include "target.hpp"

namespace ductile::fuzz {

inline const jobfile::Surroundings surroundings{"/here", "/home/user", "/tmp", "user", "group"};

/// `read` gives a description that `run` can work with, or says where it cannot.
template <class Read>
void check_job_file(Read read) {
    jobfile::Description job;
    try {
        job = read();
    } catch (const InputError& error) {
        return require(std::string_view(error.what()).starts_with("line "), "a refusal says where");
    }
    require(!job.programs.empty() && job.programs.size() <= jobfile::max_groups, "there are 1 to max_groups programs");
    for (const jobfile::Program& program : job.programs) {
        require(!program.command.empty(), "a command has a first word");
        for (const std::string& word : program.command)
            require(word.find('\0') == std::string::npos, "exec takes each word whole");
        for (const jobfile::Setting& setting : program.settings) {
            require(jobfile::is_group_option(setting.option), "a program has only a group's options");
        }
    }
    for (const jobfile::Transfer& transfer : job.files.staging) {
        require(!transfer.file.empty(), "a staged file has a name");
        require(transfer.source.empty() || transfer.source.starts_with('/'), "a source is absolute");
        require(transfer.target.empty() || transfer.target.starts_with('/'), "a target is absolute");
    }
}

}  // namespace ductile::fuzz
