#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "verify/request.hpp"

namespace ductile::verify {

/// What a run gets of the user's files. Links are followed, so that no write can lead back through one.
struct Inputs {
    std::vector<std::filesystem::path> folders;
    std::vector<std::filesystem::path> files;
    std::vector<std::filesystem::path> programs;  ///< Executables and libraries, which find others from where they lie.
    std::vector<std::string> left_out;            ///< Relative to the user's folder, the largest first.
};

/// Takes all that --copy names and each file that an argument names. Of the rest of the working folders it takes as
/// much as is quickly copied, and first what looks least like old results.
Inputs choose_inputs(const Request& request);

bool is_binary_program(const std::filesystem::path& path);

}  // namespace ductile::verify
