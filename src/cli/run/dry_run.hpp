#pragma once

// What `run --dry-run` prints.

#include <map>
#include <string>
#include <vector>

#include "cli/options/run_options.hpp"

namespace ductile::cli {

struct UnderstoodGroup {
    std::string name;
    std::vector<std::string> command;
    std::string directory;
    SizeSet sizes;
    SizeSet allowed;
    std::map<std::string, std::string> environment;
    std::vector<std::string> restart_arguments;
    DUCTILE_RECORD("understood_group", name, command, directory, sizes, allowed, environment, restart_arguments)
};

struct UnderstoodOption {
    std::string name;
    std::string value;
    DUCTILE_RECORD("understood_option", name, value)
};

struct UnderstoodJob {
    std::string name;
    Activation activation = Activation::mpi;
    bool keep_size = false;
    int tile = 1;
    Shape shape;
    std::string scheduler;
    std::vector<UnderstoodGroup> groups;
    jobfile::Files files;
    std::vector<UnderstoodOption> options;  ///< Those that no other field covers.
    DUCTILE_RECORD("understood_job", name, activation, keep_size, tile, shape, scheduler, groups, files, options)
};

/// In the form that `options.dry_run` names. Throws InputError for text that JSDL cannot hold.
std::string describe_job(const RunOptions& options);

}  // namespace ductile::cli
