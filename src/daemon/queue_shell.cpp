#include "daemon/queue_shell.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "batch/reading.hpp"
#include "daemon/log_files.hpp"

namespace ductile::daemon {
namespace {

/// For a command that has nothing to tell but whether it worked.
batch::Question<bool> just_run(batch::Command command) {
    return {std::move(command), [](const batch::Reply& reply) {
                batch::output_of(reply);
                return true;
            }};
}

std::string name_of(const batch::Command& command) {
    return command.name.empty() ? command.words.front() : command.name;
}

}  // namespace

std::optional<Packet> failure_of(const Packet& order, const std::string& error) {
    if (const auto submit = order.as<SubmitHelper>()) return SubmitAnswered{.ticket = submit->ticket, .error = error};
    if (order.is<DescribeAllocation>()) return AllocationDescribed{.error = error};
    if (order.is<ListHelpers>()) return HelpersListed{.error = error};
    if (order.is<CancelHelpers>()) return CancelAnswered{error};
    if (order.is<SurveyCluster>()) return ClusterSurveyed{.error = error};
    if (order.is<ShrinkAllocation>()) return ShrinkAnswered{error};
    return std::nullopt;
}

QueueShell::QueueShell(io::EventLoop& loop, Entrance& entrance, const BatchSite& site,
                       const CoordinatorOptions& options, OnAnswer on_answer)
    : loop_(loop),
      entrance_(entrance),
      site_(site),
      timeout_(options.scheduler_timeout),
      program_(options.remote_program.empty() ? io::current_executable() : options.remote_program),
      helper_log_(site.complete(options.settings).queue.helper_log),
      on_answer_(std::move(on_answer)) {
    // Only a successor has been given a nonce.
    if (site.queue && options.settings.queue.nonce.empty()) unlink(helper_log_.c_str());
}

void QueueShell::take_up(const std::vector<Packet>& orders) {
    for (const Packet& order : orders) {
        // All others may be done twice. The logic looks for what has become of a submission that failed.
        if (order.is<SubmitHelper>()) {
            on_answer_(failure_of(order, "the coordinator died while it submitted a helper job").value());
        } else {
            obey(order);
        }
    }
    if (!site_.submits_to_enclosing()) return;
    ask<batch::Inheritance>(site_.enclosing->inherit(site_.allocation),
                            [this](const auto& found, const auto& /*error*/) { inherited_ = found.arguments; });
}

bool QueueShell::obey(const Packet& order) {
    return order
        .dispatch<DescribeAllocation, SubmitHelper, ListHelpers, CancelHelpers, SurveyCluster, ShrinkAllocation>(
            [this](const auto& known) { carry_out(known); });
}

template <class Answer>
void QueueShell::ask(const batch::Question<Answer>& question, Then<Answer> then, const std::string& directory) {
    // Without --scheduler, only the batch job's own time limit is ever asked for.
    const batch::Scheduler& scheduler = site_.queue ? *site_.queue : *site_.enclosing;
    const io::ChildSpec child{
        .command = question.command.words, .environment = scheduler.outside_environment(), .directory = directory};
    const auto place = running_.emplace(running_.end());
    const auto on_done = [this, place, question, then = std::move(then)](const io::CommandResult& result) {
        Answer answer{};
        std::string error;
        try {
            if (result.timed_out_after) throw Error(result.describe());
            answer = question.read({result.exit.status, result.output, result.errors});
        } catch (const Error& failure) {
            error = name_of(question.command) + " " + failure.what();
            log_message(error);
        }
        // This closure ends with the command.
        const std::unique_ptr<io::Command> done = std::move(*place);
        running_.erase(place);
        then(answer, error);
    };
    *place = std::make_unique<io::Command>(
        loop_, io::CommandSpec{.child = child, .input = question.command.input, .timeout = timeout_}, on_done);
}

void QueueShell::carry_out(const DescribeAllocation& /*order*/) {
    ask<batch::Inheritance>(site_.enclosing->inherit(site_.allocation), [this](const auto& found, const auto& error) {
        if (site_.submits_to_enclosing()) inherited_ = found.arguments;
        // Schedulers count whole seconds, and the present one is partly gone.
        auto left = found.time_left;
        if (left) *left -= std::chrono::seconds(1);
        on_answer_(AllocationDescribed{left, error});
    });
}

batch::Helper QueueShell::describe_helper(const SubmitHelper& order) {
    const io::Contact& contact = entrance_.open_port();
    // The agent reads the key from the pool's folder, so that the scheduler never sees it.
    batch::Helper helper{
        .slots = order.slots,
        .time_limit = order.time_limit,
        .inherited = inherited_,
        .agent = {program_, "agent", "--pool-folder=" + entrance_.folder().path(), "--ticket=" + order.ticket,
                  "--slots=" + std::to_string(order.slots)},
        .output = helper_log_,
        .arguments = order.arguments,
        .details = {"DUCTILE_TICKET=" + order.ticket, "DUCTILE_KEY_FILE=" + entrance_.folder().key_path(),
                    "DUCTILE_ADDRESSES=" + join(contact.addresses, " ")},
        .terms = order.terms.value_or(NodeTerms())};
    for (const std::string& signal : site_.queue->traits().warning_signals) {
        helper.agent.push_back("--evict-on=" + signal);
    }
    return helper;
}

void QueueShell::carry_out(const SubmitHelper& order) {
    try {
        ask<std::string>(site_.queue->submit(describe_helper(order)),
                         [this, ticket = order.ticket](const auto& id, const auto& error) {
                             on_answer_(SubmitAnswered{ticket, id, error});
                         });
    } catch (const Error& error) {
        loop_.post([this, answer = SubmitAnswered{order.ticket, "", error.what()}] { on_answer_(answer); });
    }
}

void QueueShell::carry_out(const ListHelpers& order) {
    ask<std::vector<BatchJob>>(site_.queue->list(order.ids), [this](const auto& jobs, const auto& error) {
        if (!error.empty()) return on_answer_(HelpersListed{.error = error});
        explain(jobs);
    });
}

void QueueShell::explain(std::vector<BatchJob> jobs) {
    const auto unexplained = [](BatchPhase phase) {
        return [phase](const BatchJob& job) { return job.phase == phase && job.reason.empty(); };
    };
    auto sample = std::ranges::find_if(jobs, unexplained(BatchPhase::stuck));
    if (sample == jobs.end()) sample = std::ranges::find_if(jobs, unexplained(BatchPhase::pending));
    const auto question = sample == jobs.end() ? std::nullopt : site_.queue->explain(sample->id);
    if (!question) return on_answer_(HelpersListed{std::move(jobs)});

    // Helper jobs are alike, so one question does for all.
    ask<std::string>(*question, [this, jobs, alike = unexplained(sample->phase)](const auto& reason, const auto&) {
        HelpersListed listed{jobs};
        for (BatchJob& job : listed.jobs) {
            if (alike(job)) job.reason = reason;
        }
        on_answer_(listed);
    });
}

void QueueShell::carry_out(const CancelHelpers& order) {
    ask<bool>(just_run(site_.queue->cancel(order.ids)),
              [this](bool /*done*/, const auto& error) { on_answer_(CancelAnswered{error}); });
}

void QueueShell::carry_out(const SurveyCluster& /*order*/) {
    ask<batch::Idle>(site_.queue->idle().value(), [this](const batch::Idle& idle, const auto& idle_error) {
        if (!idle_error.empty()) return on_answer_(ClusterSurveyed{.error = idle_error});
        ask<int>(site_.queue->waiting(idle).value(), [this, slots = idle.slots](int waiting, const auto& error) {
            on_answer_(ClusterSurveyed{slots, waiting, error});
        });
    });
}

void QueueShell::carry_out(const ShrinkAllocation& order) {
    // scontrol leaves files in its working directory.
    ask<bool>(
        just_run(site_.enclosing->keep_only(site_.allocation, order.kept).value()),
        [this](bool /*done*/, const auto& error) { on_answer_(ShrinkAnswered{error}); }, entrance_.folder().path());
}

}  // namespace ductile::daemon
