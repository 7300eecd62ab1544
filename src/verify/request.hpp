#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/job_spec.hpp"
#include "verify/numbers.hpp"

namespace ductile::verify {

/// Stands for standard output among the names that are ignored.
constexpr const char* output_name = "stdout";

/// Prints a line for the user.
using Say = std::function<void(const std::string&)>;

/// What `ductile verify` has been asked.
struct Request {
    std::vector<GroupSpec> groups;
    std::vector<std::string> run_options;  ///< For every `ductile run`, as words.
    int tile = 1;
    bool tries_in_place = true;
    Duration queue_time{};  ///< For which a run may wait for its slots.

    std::string folder;          ///< The user's working folder.
    std::string scratch_parent;  ///< All paths are absolute.
    std::vector<std::string> copied;
    bool keeps_scratch = false;

    std::vector<std::string> compared;  ///< Patterns, as the user wrote them.
    std::set<std::string> ignored;
    std::optional<uint64_t> steps;
    Tolerance tolerance;
    std::optional<Duration> timeout;
    std::optional<Duration> resize_timeout;
};

}  // namespace ductile::verify
