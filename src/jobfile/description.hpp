#pragma once

// What a job file says, in the terms of `ductile run`. Most of it is flags, so that files and command lines share one
// meaning and one set of checks.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/record.hpp"
#include "jobfile/place.hpp"

namespace ductile::jobfile {

struct Setting {
    std::string option;  ///< "--cpus".
    std::string value;   ///< Empty for an option that takes none.
    std::string origin;  ///< The element or attribute that says so; empty for a default of the format.
    Place place;
};
using Settings = std::vector<Setting>;

/// Null when there is none.
const Setting* find(const Settings& settings, std::string_view option);
/// Whether the option belongs to a `:` section.
bool is_group_option(std::string_view option);

struct Program {
    std::vector<std::string> command;  ///< Its first word is empty when the file names no executable.
    bool is_on_path = false;           ///< Else a bare name is first looked for in the working directory.
    std::map<std::string, std::string> environment;
    Settings settings;
    Place place;
};

enum class Creation { overwrite, append, dont_overwrite };
constexpr auto enum_names(Creation /*tag*/) { return std::array{"overwrite", "append", "dontOverwrite"}; }

/// One file or folder of the job, which is copied from `source` before it and to `target` after it.
struct Transfer {
    std::string file;
    std::string source;  ///< Absolute, or empty.
    std::string target;
    Creation creation = Creation::overwrite;
    bool delete_at_end = false;
    bool is_executable = false;
    DUCTILE_RECORD("transfer", file, source, target, creation, delete_at_end, is_executable)
    bool operator==(const Transfer&) const = default;
};

/// Relative names start from the first program's working directory. An empty one leaves that stream as it is.
struct Files {
    std::string input;
    std::string output;
    std::string error;
    std::vector<Transfer> staging;
    DUCTILE_RECORD("files", input, output, error, staging)
    bool operator==(const Files&) const = default;
};

struct Description {
    Settings settings;
    std::vector<Program> programs;
    Files files;
    /// Which flag these become depends on the scheduler.
    std::optional<Setting> queue;
    std::optional<Setting> project;
    /// Of the whole job. Which flag it becomes depends on the shape.
    std::optional<Setting> total_memory;
    bool is_dry_run = false;
    std::vector<std::string> warnings;

    void warn(Place place, const std::string& text) { warnings.push_back(at(place, text)); }
    /// Throws InputError past `max_transfers`.
    void stage(Place place, Transfer transfer);
};

/// Who reads the file, and where.
struct Surroundings {
    std::string directory;
    std::string home;
    std::string temporary_directory;
    std::string user;
    std::string group;
};

/// JSDL if the text starts with '<', and else RSL. `name` is the file's: its ending tells xRSL from RSL.
/// Throws InputError, with the line and column.
Description read_description(std::string_view text, std::string_view name, const Surroundings& surroundings);

}  // namespace ductile::jobfile
