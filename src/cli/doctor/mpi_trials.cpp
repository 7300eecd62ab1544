#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/posix.hpp"
#include "base/text.hpp"
#include "cli/doctor/examination.hpp"
#include "cli/job_names.hpp"

namespace ductile::cli {
namespace {

/// Two, so that ranks meet both through shared memory and across the network.
constexpr int slots_per_host = 2;
constexpr double notable_growth_kib = 1024;

class MpiTrials {
public:
    explicit MpiTrials(Examination& examination) : examination_(examination), site_(examination.site) {
        const std::string program = io::current_executable();
        const std::string bin = program.substr(0, program.rfind('/'));
        probe_ = bin.substr(0, bin.rfind('/')) + "/libexec/ductile/ductile-probe";
        // The portable tarball comes without the library.
        if (const std::string builder = bin + "/ductile-build-library"; !exists(probe_) && exists(builder)) {
            throw Error("the library is not built yet: load your MPI's module, and run " + builder);
        }
        if (::access(probe_.c_str(), X_OK) != 0) throw_errno("the installation is incomplete: cannot run " + probe_);
    }

    void run() {
        if (!site_.scheduler.empty()) check_scheduler();
        if (!check_launch()) {
            examination_.skip({"spawn", "couple", "resize", "descriptors", "memory", "files"}, "no job starts");
        } else {
            check_spawn();
            check_couple();
            if (check_resizes()) {
                for (const char* kind : stale_kinds) check_stale(kind);
                return;
            }
        }
        for (const char* kind : stale_kinds) examination_.skip({fmt::format("stale_{}", kind)}, "it needs a resize");
    }

private:
    static constexpr std::array stale_kinds{"communicator", "datatype", "op"};

    int small() const { return static_cast<int>(site_.hosts.size()); }
    int large() const { return small() * slots_per_host; }
    bool note(const Check& check) { return examination_.note(check); }

    Trial run_probe(const std::string& mode, const std::string& subject, int resizes) const {
        // A spawn needs a free slot.
        return run_probe(examination_.on_all_hosts(slots_per_host), {mode, subject, std::to_string(small())},
                         mode == "spawn" ? small() : large(), resizes);
    }

    Trial run_probe(const Arguments& where, Arguments command, int size, int resizes) const {
        command.insert(command.begin(), probe_);
        command.insert(command.end(), {std::to_string(size), fmt::format("{:.6f}", to_seconds(site_.timeout))});
        return examination_.run(where, size, command, resizes);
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
        examination_.diagnosis.mpi = trial.texts("library").at(0);
        return note({"launch", Verdict::ok,
                     fmt::format("{} ran {} on {}", examination_.diagnosis.mpi, counted(large(), "rank"),
                                 counted(static_cast<int>(trial.numbers("hosts").at(0)), "host"))});
    }

    /// Resizing does not need these calls, so their absence is no failure.
    void check_spawn() {
        const Trial trial = run_probe("spawn", "parent", 0);
        const char* hint =
            examination_.diagnosis.mpi.starts_with("MPICH") ? "; MPICH needs MPIR_CVAR_CH4_NETMOD=ofi for them" : "";
        note(trial.finished() ? Check{"spawn", Verdict::ok, "MPI_Comm_spawn, published names and MPI_Comm_connect work"}
                              : Check{"spawn", Verdict::warning,
                                      fmt::format("MPI_Comm_spawn and MPI_Comm_connect do not work here{}: {}", hint,
                                                  trial.cause())});
    }

    /// Nor does it need this.
    void check_couple() {
        const auto name = [](const char* side) { return with_task_index(fmt::format("probe-{}{}", ::getpid(), side)); };
        const auto part = [&](const char* side, const char* other) {
            const std::string size = std::to_string(small());
            return Arguments{"--name", name(side), "-n", size, probe_, "couple", name(other), size, size, "0"};
        };
        const Trial trial =
            examination_.couple(examination_.on_all_hosts(slots_per_host), part("a", "b"), part("b", "a"));
        note(trial.finished() ? Check{"couple", Verdict::ok, "two jobs exchanged data through ductile_couple"}
                              : Check{"couple", Verdict::warning, "jobs cannot be coupled here: " + trial.cause()});
    }

    bool check_resizes() {
        const Trial trial = run_probe("renew", std::to_string(site_.resizes), site_.resizes);
        std::vector<double> pauses = trial.numbers("pause");
        if (!trial.finished()) {
            note({"resize", Verdict::failed,
                  fmt::format("after {}: {}", counted(std::ssize(pauses), "resize"), trial.cause())});
            examination_.skip({"descriptors", "memory", "files"}, "it needs a resize");
            return false;
        }
        std::sort(pauses.begin(), pauses.end());
        const auto median =
            std::chrono::duration_cast<Duration>(std::chrono::duration<double>(pauses.at(pauses.size() / 2)));
        note({"resize", Verdict::ok,
              fmt::format("{} in place between {} and {} ranks gave the right answer; the median pause was {}",
                          counted(site_.resizes, "resize"), large(), small(), format_duration(median))});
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

    Examination& examination_;
    const Site& site_;
    std::string probe_;
};

}  // namespace

void try_mpi(Examination& examination) { MpiTrials(examination).run(); }

}  // namespace ductile::cli
