#include "core/attempt.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/naming.hpp"
#include "model/tuning.hpp"

namespace ductile::core {

Attempt::Attempt(Context& context, JobId job_id, int round, ResizePlan plan, Duration step_timeout)
    : context_(context), job_(job_id), round_(round), plan_(std::move(plan)), step_timeout_(step_timeout) {
    const int from = job().size();
    const int to = from + static_cast<int>(plan_.newcomers.size()) - static_cast<int>(plan_.leavers.size());
    const bool has_couriers = plan_.hands_over && !plan_.restarts;
    const Seats& transients = has_couriers ? plan_.between : plan_.trial;
    context_.record(ResizeBegun{job_, round_, from, to, plan_.reason, plan_.newcomers, plan_.leavers, transients,
                                plan_.tuning.value_or(job().tuning), !plan_.trial.empty()});
    after_ = job().resize->after;
    nodes_ = nodes_of(job().seats);
    nodes_.merge(nodes_of(plan_.newcomers));
    phases_.acquire = context_.now() - plan_.wanted_since;

    enter(Step::prepare);
    start(plan_.newcomers, plan_.hands_over ? Role::successor : Role::newcomer);
    start(transients, has_couriers ? Role::successor : Role::trial);
    for (const Seat& seat : transients) {
        if (has_couriers) {
            plan_.leavers.push_back(seat.member);
        } else {
            trial_.insert(seat.member);
        }
    }
    hold_if_prepared();
}

void Attempt::start(const Seats& seats, Role role) {
    for (const Seat& seat : seats) {
        processes_.push_back(seat);
        newcomers_.insert(seat.member);
        unready_.insert(seat.member);
    }
    context_.send(nodes_of(seats),
                  StartMembers{job_, seats, role, job().resize->tuning, plan_.input_prologue, plan_.new_nodes});
}

void Attempt::enter(Step step) {
    step_ = step;
    step_began_ = context_.after({});
}

void Attempt::newcomer_ready(MemberId member) {
    if (unready_.erase(member) == 1) hold_if_prepared();
}

bool Attempt::trial_exited(MemberId member) {
    if (unready_.contains(member) || trial_.erase(member) == 0) return false;
    newcomers_.erase(member);
    hold_if_prepared();
    return true;
}

void Attempt::stop_waiting_for_snapshot() {
    if (std::exchange(plan_.waits_for_snapshot, false)) hold_if_prepared();
}

void Attempt::hold_if_prepared() {
    if (plan_.waits_for_snapshot || !unready_.empty() || !trial_.empty()) return;
    phases_.prepare = context_.now() - step_began_;
    enter(Step::agree);
    agreement_ = {context_, job_, round_, nodes_, nodes_of(job().seats)};
    context_.send(nodes_,
                  Hold{job_, round_, job().epoch + 1, job().seats, plan_.between, after_, job().resize->tuning});
}

std::optional<std::string> Attempt::receive(const std::string& node, const Packet& packet) {
    if (step_ != Step::agree || !agreement_.receive(context_, node, packet)) return std::nullopt;
    return agreement_.obstacle().empty() ? std::nullopt : std::optional(agreement_.obstacle());
}

void Attempt::commit() {
    phases_.prepare += agreement_.held() - step_began_;
    phases_.wait = context_.now() - agreement_.held();
    for (const Seat& seat : after_) crossing_.insert(seat.member);
    enter(Step::cross);
    context_.record(ResizeCommitted{job_, round_, agreement_.call()});
    context_.send(nodes_, Commit{job_, round_});
}

void Attempt::release_plain() {
    if (!is_committed() || is_released_) return;
    const bool starts_any = std::ranges::any_of(processes_, [](const Seat& seat) { return seat.index.has_value(); });
    const auto has_left = [this](const auto& process) { return !crossing_.contains(process.first); };
    if (starts_any && std::ranges::any_of(job().processes, has_left)) return;
    is_released_ = true;
    context_.send(nodes_of(after_), Release{job_, round_});
}

std::optional<EpochStarted> Attempt::member_runs(const MemberRunning& running) {
    if (running.epoch != job().epoch + 1 || crossing_.erase(running.member) == 0) return std::nullopt;
    const ResizePhases seen{phases_.acquire, phases_.prepare, phases_.wait, running.agree,
                            running.drain,   running.renew,   running.fill};
    // A newcomer was not computing, so its times count only where nobody stays.
    const bool anybody_stays = after_.size() > newcomers_.size();
    if (!(anybody_stays && brings(running.member)) && seen.pause() > phases_.pause()) phases_ = seen;
    if (!crossing_.empty()) return std::nullopt;
    if (plan_.restarts) phases_.renew = context_.now() - step_began_;
    return EpochStarted{job_,    job().name,     running.epoch, job().size(), static_cast<int>(after_.size()),
                        phases_, phases_.pause()};
}

std::optional<std::string> Attempt::overdue() const {
    if (is_committed()) return std::nullopt;
    const Time began = step_ == Step::agree ? agreement_.step_began() : step_began_;
    const Time deadline = plan_.deadline.value_or(began + step_timeout_);
    if (!context_.due(deadline)) return std::nullopt;

    const std::string time = format_duration(plan_.deadline ? deadline - plan_.wanted_since : step_timeout_);
    if (step_ == Step::agree) return agreement_.describe_delay(time);
    if (plan_.waits_for_snapshot) return fmt::format("the ranks did not finish saving a snapshot within {}", time);
    std::vector<std::string> names;
    for (const MemberId member : unready_) {
        if (!trial_.contains(member)) names.push_back(name_member(job(), member));
    }
    if (names.empty()) return fmt::format("{} did not end within {}", describe_trial(), time);
    const bool may_be_the_network = plan_.hands_over && !plan_.new_nodes.empty();
    return fmt::format("{} did not get to ductile_next_epoch and through a trial MPI_Init within {}{}",
                       name_some(names), time, may_be_the_network ? ", in " + describe_trial() : "");
}

std::string Attempt::describe_trial() const {
    NodeNames old_nodes = nodes_;
    for (const std::string& node : plan_.new_nodes) old_nodes.erase(node);
    const Tuning& tuning = job().resize->tuning;
    const std::string subject = "a trial of " + (tuning.empty() ? "MPI" : describe_tuning(tuning));
    if (plan_.new_nodes.empty()) return subject;
    return fmt::format("{} between {} and {}", subject, name_some({old_nodes.begin(), old_nodes.end()}),
                       name_some(plan_.new_nodes));
}

NodeNames Attempt::nodes_to_blame(std::optional<MemberId> failed) const {
    const NodeNames new_nodes(plan_.new_nodes.begin(), plan_.new_nodes.end());
    NodeNames nodes;
    for (const Seat& seat : processes_) {
        if (failed ? seat.member != *failed : !unready_.contains(seat.member)) continue;
        // In a world that spans old and new nodes, either end may report a path that does not work.
        const bool spans = !new_nodes.empty() && (plan_.hands_over || trial_.contains(seat.member));
        if (spans && !new_nodes.contains(seat.node)) return new_nodes;
        nodes.insert(seat.node);
    }
    return nodes;
}

void Attempt::set_deadline(std::optional<Time> deadline) {
    plan_.deadline = deadline;
    plan_.wanted_since = context_.after({});
}

void Attempt::drop(const std::string& cause) {
    context_.record(ResizeDropped{job_, round_, cause});
    if (step_ != Step::prepare) context_.send(nodes_, Release{job_, round_});
    for (const Seat& seat : processes_) {
        if (job().processes.contains(seat.member)) context_.send(NodeNames{seat.node}, KillMember{job_, seat.member});
    }
}

}  // namespace ductile::core
