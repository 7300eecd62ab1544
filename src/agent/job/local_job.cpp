#include "agent/job/local_job.hpp"

#include <algorithm>
#include <csignal>

#include "agent/job/modes/handover_mode.hpp"
#include "agent/job/modes/in_place_mode.hpp"
#include "agent/job/modes/plain_mode.hpp"
#include "agent/job/modes/restart_mode.hpp"
#include "agent/job/stopped_ranks.hpp"
#include "agent/job/whereabouts.hpp"
#include "agent/process/process_table.hpp"
#include "base/error.hpp"

namespace ductile::agent {
namespace {

std::unique_ptr<ResizeMode> make_mode(JobState& job, Launcher& launcher) {
    if (job.spec.activation != Activation::mpi) return std::make_unique<PlainMode>(job, launcher);
    if (job.spec.mode == Mode::restart) return std::make_unique<RestartMode>(job, launcher);
    if (job.spec.mode == Mode::handover) return std::make_unique<HandoverMode>(job, launcher);
    return std::make_unique<InPlaceMode>(job, launcher);
}

}  // namespace

LocalJob::LocalJob(Node& node, OpenJob opening, io::Callback on_closed)
    : job_(node, std::move(opening)),
      mode_(make_mode(job_, launcher_)),
      shutdown_(job_, output_, std::move(on_closed)),
      stopped_ranks_(watch_for_stopped_ranks(job_)) {}

void LocalJob::handle(const StartMembers& start) {
    launcher_.queue().finish();
    job_.files.look_again();
    mode_->start(start);
}

void LocalJob::handle(const KillMember& kill) {
    launcher_.queue().finish();
    mode_->end_idle(kill.member);
    if (const Member* member = job_.find(kill.member)) member->process->signal(SIGKILL);
}

void LocalJob::handle(const SignalJob& signal) {
    launcher_.queue().finish();
    job_.signal_ranks(signal.signal);
}

void LocalJob::handle(const CloseJob& close) {
    launcher_.queue().clear();
    shutdown_.begin(close, requests_.has_named_cause());
    member_ended();
}

void LocalJob::member_ended() {
    if (shutdown_.finish_if_empty()) mode_->close();
}

void LocalJob::handle(const Hold& hold) {
    launcher_.queue().finish();
    job_.files.look_for_logs(job_.members);
    mode_->hold(hold);
}

void LocalJob::handle(const Inspect& /*inspect*/) {
    const ProcessTable table;
    Inspection inspection{.job = job_.id};
    for (auto& [id, member] : job_.members) {
        inspection.members.push_back(locate(member, table, job_.gate.is_waiting(id)));
    }
    job_.node.send(inspection);
}

void LocalJob::handle(const FenceData& fence) {
    for (const auto& [id, member] : job_.members) {
        if (!member.entered_worlds.empty()) member.entered_worlds.back()->finish_fence(fence);
    }
}

void LocalJob::handle(const Input& input) {
    const Member* member = job_.find(input.member);
    if (member == nullptr || !member->input) return;
    if (input.error.empty()) return member->input->receive(input);
    job_.fail(input.member, 1, "cannot be given standard input again: " + input.error);
}

void LocalJob::handle(const News& news) {
    static_assert(
        std::ranges::equal(enum_names(NewsKind{}), enum_names(link::EventKind{}), std::equal_to<std::string_view>()));
    Member* member = job_.find(news.member);
    if (member == nullptr) return;
    member->link->send_event({.kind = static_cast<link::EventKind>(news.kind),
                              .id = news.id,
                              .slots = news.slots,
                              .deadline = news.time_left > Duration::zero() ? monotonic_now() + news.time_left : Time(),
                              .text = news.text});
}

void LocalJob::handle(const ResourcesGranted& granted) {
    try {
        job_.map.stage(granted.map);
        job_.map.publish();
    } catch (const Error& error) {
        // The hold will fail in the same way, and drop the resize.
        job_.node.send(MemberWarned{.job = job_.id, .topic = "resource map", .text = error.what()});
    }
}

}  // namespace ductile::agent
