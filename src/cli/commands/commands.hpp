#pragma once

// Each command takes the words after its name and gives the exit status. It throws InputError or Error.

#include <span>
#include <string_view>

#include "cli/options/command_line.hpp"

namespace ductile::cli {

int run_command(const Arguments& arguments);
int couple_command(const Arguments& arguments);
int mpiexec_command(const Arguments& arguments);
int resize_command(const Arguments& arguments);
int tune_command(const Arguments& arguments);
int cancel_command(const Arguments& arguments);
int suspend_command(const Arguments& arguments);
int status_command(const Arguments& arguments);
int events_command(const Arguments& arguments);
int logs_command(const Arguments& arguments);
int wait_command(const Arguments& arguments);
int stacks_command(const Arguments& arguments);
int resources_command(const Arguments& arguments);
int top_command(const Arguments& arguments);
int report_command(const Arguments& arguments);
int snapshot_command(const Arguments& arguments);
int pool_command(const Arguments& arguments);
int node_command(const Arguments& arguments);
int agent_command(const Arguments& arguments);
int doctor_command(const Arguments& arguments);
int verify_command(const Arguments& arguments);

struct Subcommand {
    std::string_view name;
    std::string_view summary;
    int (*run)(const Arguments&);
};

struct Menu {
    std::string_view command;  ///< "ductile pool"
    std::string_view summary;
    std::span<const Subcommand> subcommands;
    std::string_view footer;
};

/// Runs the subcommand that the first word names.
int dispatch(const Menu& menu, const Arguments& arguments);

}  // namespace ductile::cli
