#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <exception>

#include "agent/freezing.hpp"
#include "base/error.hpp"
#include "cli/commands/commands.hpp"
#include "cli/console.hpp"

namespace ductile::cli {
namespace {

constexpr std::array commands{
    Subcommand{"run", "Run a job", run_command},
    Subcommand{"couple", "Run several jobs that exchange data, and resize each by itself", couple_command},
    Subcommand{"resize", "Grow or shrink a running job", resize_command},
    Subcommand{"status", "Show jobs, their ranks and their nodes", status_command},
    Subcommand{"events", "Show what has happened to a job", events_command},
    Subcommand{"logs", "Print the output of a detached job", logs_command},
    Subcommand{"wait", "Wait for a job's end, and exit with its status", wait_command},
    Subcommand{"stacks", "Show where a job's ranks are in their code", stacks_command},
    Subcommand{"resources", "Print the hosts and CPUs that a job has been granted", resources_command},
    Subcommand{"top", "Watch nodes, jobs and pending requests, live", top_command},
    Subcommand{"report", "Write a page of charts about a job or pool", report_command},
    Subcommand{"tune", "Change the transport and protocols of a running job", tune_command},
    Subcommand{"cancel", "End a job", cancel_command},
    Subcommand{"suspend", "Stop a job into a snapshot on disk", suspend_command},
    Subcommand{"snapshot", "List what a snapshot on disk holds", snapshot_command},
    Subcommand{"pool", "Start or stop a pool of nodes that several jobs share", pool_command},
    Subcommand{"node", "Add, remove or list the nodes under running jobs", node_command},
    Subcommand{"agent", "Offer this machine to a pool", agent_command},
    Subcommand{"verify", "Check that a ported program gives the same results through resizes", verify_command},
    Subcommand{"doctor", "Try this site's MPI and hosts, and say what works", doctor_command},
    Subcommand{"mpiexec", "Run a job under the usual flags of mpiexec, as ductile-mpiexec does", mpiexec_command},
};

constexpr std::string_view footer = R"(Example:
  ductile run --name heat -n 4 --hosts localhost:8 ./heat &
  ductile resize heat 8

ductile --version shows the version. )";

/// Otherwise the next socket or file would take a closed stream's number, and with it that stream's traffic.
void fill_closed_streams() {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
        if (::fcntl(fd, F_GETFD) < 0 && ::open("/dev/null", O_RDWR) < 0) throw_errno("cannot open /dev/null");
    }
}

int execute(const Arguments& arguments) {
    fill_closed_streams();
    agent::stop_on_sigtstp();
    try {
        if (arguments == Arguments{"--version"}) throw VersionRequested();
        return dispatch({"ductile", "Ductile grows and shrinks running MPI jobs.", commands, footer}, arguments);
    } catch (const HelpRequested& help) {
        print(help.text);
    } catch (const VersionRequested& version) {
        print(version.preface + "ductile " DUCTILE_VERSION "\n");
    }
    return 0;
}

}  // namespace
}  // namespace ductile::cli

int main(int argc, char** argv) {
    using namespace ductile;
    try {
        return cli::execute({argv + 1, argv + argc});
    } catch (const cli::ClosedPipe&) {
        return cli::closed_pipe_status;
    } catch (const std::exception& error) {
        cli::tell(error.what());
        return cli::error_status(error);
    }
}
