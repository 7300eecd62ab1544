// Tries this site by running the probe program under `ductile run`, as a user's job would run.

#include "cli/commands/doctor.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <map>

#include "base/posix.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "cli/options/pool_options.hpp"
#include "cli/pool_report.hpp"
#include "daemon/batch_site.hpp"
#include "io/command.hpp"

namespace ductile::cli {
namespace {

/// Two, so that ranks meet both through shared memory and across the network.
constexpr int slots_per_host = 2;
constexpr double notable_growth_kib = 1024;
constexpr const char* site_heading = "The site, as for ductile run";

/// One run of the probe, and the values that it reported under each key.
class Trial {
public:
    explicit Trial(io::CommandResult result) : result_(std::move(result)) {
        for (const std::string_view line : split(result_.output, '\n')) {
            const size_t space = std::min(line.find(' '), line.size());
            values_[std::string(line.substr(0, space))].push_back(join_words(line.substr(space)));
        }
    }

    bool finished() const { return result_.succeeded() && has("finished"); }
    bool timed_out() const { return result_.timed_out_after.has_value(); }
    bool has(const std::string& key) const { return values_.contains(key); }
    std::vector<std::string> texts(const std::string& key) const {
        return has(key) ? values_.at(key) : std::vector<std::string>();
    }
    std::vector<double> numbers(const std::string& key) const {
        std::vector<double> numbers;
        for (const std::string& text : texts(key)) numbers.push_back(std::strtod(text.c_str(), nullptr));
        return numbers;
    }
    /// The cause that `ductile run` gave, which is its last line.
    std::string cause() const {
        constexpr std::string_view mark = "ductile: ";
        const size_t start = result_.errors.rfind(mark);
        if (timed_out() || start == std::string::npos) return "ductile run " + result_.describe();
        const std::string_view before = trim(std::string_view(result_.errors).substr(0, start));
        const std::string last_words = join_words(before.substr(before.rfind('\n') + 1));
        return join_words(std::string_view(result_.errors).substr(start + mark.size())) +
               (last_words.empty() ? "" : fmt::format(" (after: {})", last_words));
    }

private:
    static std::string join_words(std::string_view text) {
        const auto words = split_words(text);
        return join({words.begin(), words.end()}, " ");
    }

    io::CommandResult result_;
    std::map<std::string, std::vector<std::string>> values_;
};

struct Site {
    std::vector<Host> hosts;
    Arguments run_options;
    std::string scheduler;
    Arguments queue_options;
    bool in_allocation = false;
    int resizes = 8;
    Duration timeout = std::chrono::minutes(1);
    bool as_json = false;

    int small() const { return static_cast<int>(hosts.size()); }
    int large() const { return small() * slots_per_host; }
};

class Doctor {
public:
    explicit Doctor(Site site) : site_(std::move(site)) {
        const std::string bin = program_.substr(0, program_.rfind('/'));
        probe_ = bin.substr(0, bin.rfind('/')) + "/libexec/ductile/ductile-probe";
        if (::access(probe_.c_str(), X_OK) != 0) throw_errno("the installation is incomplete: cannot run " + probe_);
    }

    Diagnosis examine() {
        if (!site_.scheduler.empty()) check_scheduler();
        if (!check_launch()) {
            skip({"spawn", "resize", "descriptors", "memory", "files"}, "no job starts");
        } else {
            check_spawn();
            if (check_resizes()) {
                for (const char* kind : stale_kinds) check_stale(kind);
                return diagnosis_;
            }
        }
        for (const char* kind : stale_kinds) skip({fmt::format("stale_{}", kind)}, "it needs a resize");
        return diagnosis_;
    }

private:
    static constexpr std::array stale_kinds{"communicator", "datatype", "op"};

    Trial run_probe(const std::string& mode, const std::string& subject, int resizes) const {
        std::vector<std::string> hosts;
        for (const Host& host : site_.hosts) {
            const std::string name = host.name.find(':') == std::string::npos ? host.name : "[" + host.name + "]";
            hosts.push_back(fmt::format("{}{}{}:{}", host.user, host.user.empty() ? "" : "@", name, slots_per_host));
        }
        // A spawn needs a free slot.
        const int size = mode == "spawn" ? site_.small() : site_.large();
        return run_probe({"--hosts", join(hosts, ",")}, {mode, subject, std::to_string(site_.small())}, size, resizes);
    }

    Trial run_probe(const Arguments& where, const Arguments& what, int size, int resizes) const {
        const std::string large = std::to_string(size);
        const std::string seconds = fmt::format("{:.6f}", to_seconds(site_.timeout));
        Arguments command{program_,           "run",         "--quiet",         "-n",         large,
                          "--resize-timeout", seconds + "s", "--queue-timeout", seconds + "s"};
        command.insert(command.end(), where.begin(), where.end());
        command.insert(command.end(), site_.run_options.begin(), site_.run_options.end());
        command.push_back(probe_);
        command.insert(command.end(), what.begin(), what.end());
        command.insert(command.end(), {large, seconds});
        return Trial(io::run_command(
            {.child = {.command = command, .death_signal = SIGTERM}, .timeout = site_.timeout * (resizes + 2)}));
    }

    /// In a batch job only one slot of that is used, so that the other has to come through the queue.
    void check_scheduler() {
        Arguments where = site_.queue_options;
        if (site_.in_allocation) where.emplace_back("--hosts=localhost:1");
        const Trial trial = run_probe(where, {"renew", "1", "1"}, 2, 1);
        note(trial.finished()
                 ? Check{"scheduler", Verdict::ok,
                         fmt::format("a job got slots through {}, started on them and shrank", site_.scheduler)}
                 : Check{"scheduler", Verdict::failed, trial.cause()});
    }

    bool check_launch() {
        const Trial trial = run_probe("renew", "0", 0);
        if (!trial.finished()) return note({"launch", Verdict::failed, trial.cause()});
        diagnosis_.mpi = trial.texts("library").at(0);
        return note({"launch", Verdict::ok,
                     fmt::format("{} ran {} on {}", diagnosis_.mpi, counted(site_.large(), "rank"),
                                 counted(static_cast<int>(trial.numbers("hosts").at(0)), "host"))});
    }

    /// Resizing does not need these calls, so their absence is no failure.
    void check_spawn() {
        const Trial trial = run_probe("spawn", "parent", 0);
        const char* hint = diagnosis_.mpi.starts_with("MPICH") ? "; MPICH needs MPIR_CVAR_CH4_NETMOD=ofi for them" : "";
        note(trial.finished() ? Check{"spawn", Verdict::ok, "MPI_Comm_spawn, published names and MPI_Comm_connect work"}
                              : Check{"spawn", Verdict::warning,
                                      fmt::format("MPI_Comm_spawn and MPI_Comm_connect do not work here{}: {}", hint,
                                                  trial.cause())});
    }

    bool check_resizes() {
        const Trial trial = run_probe("renew", std::to_string(site_.resizes), site_.resizes);
        std::vector<double> pauses = trial.numbers("pause");
        if (!trial.finished()) {
            note({"resize", Verdict::failed,
                  fmt::format("after {}: {}", counted(std::ssize(pauses), "resize"), trial.cause())});
            skip({"descriptors", "memory", "files"}, "it needs a resize");
            return false;
        }
        std::sort(pauses.begin(), pauses.end());
        const auto median =
            std::chrono::duration_cast<Duration>(std::chrono::duration<double>(pauses.at(pauses.size() / 2)));
        note({"resize", Verdict::ok,
              fmt::format("{} in place between {} and {} ranks gave the right answer; the median pause was {}",
                          counted(site_.resizes, "resize"), site_.large(), site_.small(), format_duration(median))});
        check_leaks(trial);
        return true;
    }

    /// The probe measures in every second epoch, at one size. The first renewal may load more, and does not count.
    static double growth_per_resize(const std::vector<double>& readings) {
        return (readings.back() - readings.at(1)) / static_cast<double>(2 * (readings.size() - 2));
    }

    void check_leaks(const Trial& trial) {
        const double descriptors = growth_per_resize(trial.numbers("descriptors"));
        note(descriptors <= 0
                 ? Check{"descriptors", Verdict::ok, "none leak"}
                 : Check{"descriptors", Verdict::warning,
                         fmt::format("{:.2g} leak in each resize, so `ulimit -n` limits the resizes of a job",
                                     descriptors)});
        const double memory = std::max(growth_per_resize(trial.numbers("memory_kib")), 0.0);
        note({"memory", memory > notable_growth_kib ? Verdict::warning : Verdict::ok,
              fmt::format("a rank grows by {:.0f} KiB in each resize", memory)});
        std::vector<std::string> files = trial.texts("file");
        std::erase_if(files, std::not_fn(exists));
        note(files.empty() ? Check{"files", Verdict::ok, "the job left none of its shared memory on this host"}
                           : Check{"files", Verdict::warning, fmt::format("the job left {}", files.front())});
    }

    void check_stale(const std::string& kind) {
        const Trial trial = run_probe("stale", kind, 1);
        const std::string name = "stale_" + kind;
        if (trial.has("unnoticed")) {
            note({name, Verdict::warning, "using one from an earlier epoch goes unnoticed; run with --strict"});
        } else if (trial.has("using") && !trial.timed_out()) {
            note({name, Verdict::ok, "using one from an earlier epoch ends the job"});
        } else {
            note({name, Verdict::failed, trial.cause()});
        }
    }

    void skip(const std::vector<std::string>& names, const std::string& reason) {
        for (const std::string& name : names) note({name, Verdict::skipped, reason});
    }

    /// False for a failure.
    bool note(const Check& check) {
        if (!site_.as_json) print(fmt::format("{:9}{:20}{}\n", name_of(check.result), check.name, check.detail));
        diagnosis_.checks.push_back(check);
        diagnosis_.ok &= check.result != Verdict::failed;
        return check.result != Verdict::failed;
    }

    Site site_;
    std::string program_ = io::current_executable();
    std::string probe_;
    Diagnosis diagnosis_;
};

Site parse_site(const Arguments& arguments) {
    Site site;
    daemon::CoordinatorOptions pool;
    CommandLine line("ductile doctor", "[OPTIONS]",
                     "Starts and resizes a small job with two ranks on each host, and says what works on this site.",
                     "The exit status is 1 when a check fails.");
    line.flag("--json", "Print JSON", site.as_json);
    line.number("--resizes", "How many to try (default 8)", site.resizes, 4, 10'000);
    line.duration("--timeout", "For the start and for each resize", site.timeout);
    line.heading(site_heading);
    add_pool_options(line, pool);
    line.parse(arguments, 0, 0);

    check_queue_options(line, site_heading, pool);

    const std::vector<Host> allocated = daemon::BatchSite(pool).allocation.hosts;
    site.scheduler = pool.queue.scheduler;
    site.in_allocation = !allocated.empty();
    site.hosts = pool.settings.hosts.empty() ? allocated : pool.settings.hosts;
    if (site.hosts.empty()) site.hosts.push_back({.name = "localhost"});
    for (const auto& [name, value] : line.given_under(site_heading)) {
        if (name == "--hosts" || name == "--hostfile") continue;
        (is_queue_option(name) ? site.queue_options : site.run_options)
            .push_back(value.empty() ? name : fmt::format("{}={}", name, value));
    }
    return site;
}

}  // namespace

int doctor_command(const Arguments& arguments) {
    const Site site = parse_site(arguments);
    const Diagnosis diagnosis = Doctor(site).examine();
    if (site.as_json) {
        print(to_json(diagnosis));
    } else {
        print(diagnosis.ok ? "\nJobs can grow and shrink here.\n" : "\nDo not rely on resizing here yet.\n");
    }
    return diagnosis.ok ? 0 : 1;
}

}  // namespace ductile::cli
