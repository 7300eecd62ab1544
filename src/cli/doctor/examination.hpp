#pragma once

#include <map>
#include <string>
#include <vector>

#include "batch/scheduler.hpp"
#include "cli/doctor/diagnosis.hpp"
#include "cli/options/command_line.hpp"
#include "io/command.hpp"
#include "model/host.hpp"

namespace ductile::cli {

struct Site {
    std::vector<Host> hosts;
    Arguments run_options;
    std::string scheduler;
    Arguments queue_options;
    bool in_allocation = false;
    int resizes = 8;
    Duration timeout = std::chrono::minutes(1);
    bool as_json = false;
};

/// One job, and the values that it reported under each key.
class Trial {
public:
    explicit Trial(io::CommandResult result);

    bool succeeded() const { return result_.succeeded(); }
    bool finished() const { return succeeded() && has("finished"); }
    bool timed_out() const { return result_.timed_out_after.has_value(); }
    bool has(const std::string& key) const { return values_.contains(key); }
    std::vector<std::string> texts(const std::string& key) const;
    std::vector<double> numbers(const std::string& key) const;
    /// The cause that `ductile run` gave, which is its last line.
    std::string cause() const;

private:
    io::CommandResult result_;
    std::map<std::string, std::vector<std::string>> values_;
};

/// One run of `ductile doctor`: it runs jobs as a user would, and gathers the checks.
struct Examination {
    Site site;
    Diagnosis diagnosis;

    /// The option that gives a job so many slots on each of the site's hosts.
    Arguments on_all_hosts(int slots) const;
    Trial run(const Arguments& options, int size, const Arguments& command, int resizes = 0) const;
    /// Each job is its options and its command.
    Trial couple(const Arguments& where, const Arguments& first, const Arguments& second) const;
    /// False for a failure.
    bool note(const Check& check);
    void skip(const std::vector<std::string>& names, const std::string& reason);
};

/// Looks in the scheduler's settings for what will get in the way.
void inspect_scheduler(Examination& examination, const batch::Scheduler& scheduler);
/// Starts and resizes the probe, which is an MPI program.
void try_mpi(Examination& examination);
/// Looks at the hosts' fabrics and kernels, and at how they share $DUCTILE_HOME.
void inspect_hosts(Examination& examination);
/// What `inspect_hosts` runs on each. It has locked the file.
HostFacts inspect_this_host(const std::string& locked_file);

}  // namespace ductile::cli
