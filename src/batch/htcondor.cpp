#include <fmt/core.h>

#include "base/text.hpp"
#include "batch/back_ends.hpp"
#include "batch/reading.hpp"
#include "batch/writing.hpp"

namespace ductile::batch {
namespace htcondor {

/// One argument in a submit file's quoted syntax, where a quote of either kind is doubled.
std::string quote(std::string_view word) {
    std::string quoted = "'";
    for (const char letter : word) quoted.append(letter == '\'' || letter == '"' ? 2 : 1, letter);
    return quoted + "'";
}

BatchPhase phase_of(std::string_view status) {
    if (status == "1") return BatchPhase::pending;
    if (status == "2") return BatchPhase::running;
    if (status == "5") return BatchPhase::stuck;
    return is_one_of(status, {"3", "4"}) ? BatchPhase::ended : BatchPhase::other;
}

/// The numbers that a query for one attribute prints.
std::vector<int> read_counts(const Reply& reply) {
    std::vector<int> counts;
    for (const std::string_view line : lines_of(output_of(reply))) counts.push_back(to_count(line));
    return counts;
}

std::string is_among(const Words& hosts) {
    return fmt::format(R"((stringListIMember(Machine, "{0}") || stringListIMember(split(Machine, ".")[0], "{0}")))",
                       join(hosts, ","));
}

std::string requests_for(int slots, const NodeTerms& terms) {
    Words conditions;
    if (!terms.hosts.empty()) conditions.push_back(is_among(terms.hosts));
    if (!terms.shunned.empty()) conditions.push_back("!" + is_among(terms.shunned));
    // There is no exclusive use but to take all of a machine's CPUs.
    std::string lines = fmt::format(
        "request_cpus = {}\n",
        terms.exclusive ? fmt::format("max({{{0}, int(TARGET.TotalCpus ?: {0})}})", slots) : std::to_string(slots));
    if (terms.memory > 0) lines += fmt::format("request_memory = {}\n", whole_megabytes(terms.memory));
    if (!conditions.empty()) lines += fmt::format("requirements = {}\n", join(conditions, " && "));
    return lines;
}

/// Helper jobs are of the vanilla universe, and so is any job that Ductile runs in: it has no allocation to spread
/// over.
class HtCondor : public Scheduler {
public:
    using Scheduler::Scheduler;

    Traits traits() const override { return {.name = "htcondor", .warning_signals = {"TERM"}, .wants_limit = false}; }

    Question<std::string> submit(const Helper& helper) const override {
        // Only a job's top process is told of a vacate or a removal, so the shell has to become the agent.
        std::string description = fmt::format(
            "universe = vanilla\nexecutable = /bin/sh\ntransfer_executable = false\nshould_transfer_files = NO\n"
            "arguments = \"-c {}\"\nbatch_name = {}\n{}kill_sig = SIGTERM\n"
            "want_graceful_removal = true\nnotification = never\n",
            quote(helper_line(setting(), helper, helper.agent)), setting().helper_name,
            requests_for(helper.slots, helper.terms));
        if (helper.time_limit) {
            description += fmt::format("periodic_remove = JobStatus == 2 && time() - EnteredCurrentStatus > {}\n",
                                       whole_seconds(*helper.time_limit));
        }
        return {{concat({{"condor_submit", "-terse"}, user_arguments(helper), {"-"}}), description + "queue\n"},
                [](const Reply& reply) {
                    for (const std::string_view line : lines_of(output_of(reply))) {
                        const std::string_view id = line.substr(0, line.find(".0 - "));
                        if (id != line && to_number(id)) return std::string(id);
                    }
                    throw_unknown(reply.output);
                }};
    }

    Question<std::vector<BatchJob>> list(const Words& /*ids*/) const override {
        return {{{"condor_q", "-constraint", fmt::format("JobBatchName == \"{}\"", setting().helper_name), "-af:t",
                  "ClusterId", "JobBatchName", "JobStatus",
                  R"(ifThenElse(JobStatus == 5, HoldReason, LastRejMatchReason ?: "not matched yet"))"}},
                [name = setting().helper_name](const Reply& reply) {
                    std::vector<BatchJob> jobs;
                    for (const std::string_view line : lines_of(output_of(reply))) {
                        const Texts row = fields_of(line, '\t', 4);
                        if (!to_number(row[0]) || row[1] != name) throw_unknown(line);
                        const BatchPhase phase = phase_of(row[2]);
                        const bool waits = phase == BatchPhase::pending || phase == BatchPhase::stuck;
                        jobs.push_back({std::string(row[0]), phase, std::string(waits ? row[3] : "")});
                    }
                    return jobs;
                }};
    }

    Command cancel(const Words& ids) const override { return {concat({{"condor_rm"}, ids})}; }

    std::optional<Question<Idle>> idle() const override {
        return {{{{"condor_status", "-constraint", R"(State == "Unclaimed" && Cpus > 0)", "-af", "Cpus"}},
                 [](const Reply& reply) { return Idle{read_counts(reply)}; }}};
    }

    std::optional<Question<int>> waiting(const Idle& /*idle*/) const override {
        const std::string others = fmt::format("JobStatus == 1 && JobBatchName =!= \"{}\"", setting().helper_name);
        return {{{{"condor_q", "-allusers", "-constraint", others, "-af", "isInteger(RequestCpus) ? RequestCpus : 1"}},
                 [](const Reply& reply) {
                     int wanted = 0;
                     for (const int cpus : read_counts(reply)) wanted = add_slots(wanted, cpus);
                     return wanted;
                 }}};
    }
};

}  // namespace htcondor

std::unique_ptr<Scheduler> make_htcondor(const Setting& setting) {
    return std::make_unique<htcondor::HtCondor>(setting);
}

}  // namespace ductile::batch
