#include "core/job.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/naming.hpp"
#include "core/placement.hpp"
#include "core/shape_checks.hpp"
#include "model/command_messages.hpp"
#include "model/ending_messages.hpp"
#include "model/spawn_messages.hpp"

namespace ductile::core {
namespace {

/// Agents kill what ignores the first signal within a few seconds; this is for an agent that does not answer.
constexpr Duration closing_time = std::chrono::seconds(20);

}  // namespace

Job::Job(Context& context, JobId id, JobSpec spec, LinkId client, std::optional<Descent> descent)
    : context_(context),
      id_(id),
      spec_(std::move(spec)),
      client_(client),
      submitted_(context.now()),
      input_(context, id, client),
      descent_(std::move(descent)) {
    if (geometry_.threads > 1) spec_.shape.threads = geometry_.threads;
    JobSubmitted event{id_, spec_.name, spec_.priority, summarise_groups(spec_, geometry_)};
    event.shape = spec_.shape;
    event.activation = spec_.activation;
    if (descent_) event.parent = descent_->parent;
    context_.record(event);
    if (!descent_) context_.send(client_, event);
    if (spec_.resume) resume();
}

void Job::open_on(Seats& seats) {
    NodeNames fresh;
    for (Seat& seat : seats) {
        seat.member = next_member_++;
        if (descent_ && descent_->is_reservation) continue;
        if (open_nodes_.insert(seat.node).second) fresh.insert(seat.node);
    }
    const Duration clock = context_.now() - started_ + (spec_.resume ? spec_.resume->mark.time : Duration());
    context_.send(fresh, OpenJob{id_, spec_, clock, universe_, state().epoch, state().snapshots.in_memory.has_value()});
    files_.tell(fresh);
    if (descent_) context_.send(fresh, JobSpawned{id_, descent_->uses_pmix, descent_->values});
}

void Job::start(Seats seats) {
    if (!outage_) started_ = context_.now();
    // The slots that its family has, and those that are free.
    universe_ = free_slots(context_.state()) / geometry_.threads;
    for (JobId above = state().parent; context_.state().jobs.contains(above);) {
        const JobState& ancestor = context_.state().jobs.at(above);
        universe_ += static_cast<int>(ancestor.processes.size());
        above = ancestor.parent;
    }
    open_on(seats);
    cast_plain(seats, {});
    for (const Seat& seat : seats) before_first_epoch_.insert(seat.member);
    context_.record(JobStarted{id_, seats});
    if (!descent_) context_.send(client_, JobStarted{.job = id_});
    begin_life();
    if (spec_.keep_size) {
        SizesWanted kept{.job = id_, .by = "start"};
        for (int group = 0; group < std::ssize(spec_.groups); ++group) {
            kept.sizes.push_back(SizeSet::exactly(static_cast<int>(std::ranges::count(seats, group, &Seat::group))));
        }
        if (kept.sizes != wanted_sizes(state())) context_.record(kept);
    }
    snapshots_.restore_on(seats);
    if (const auto mark = state().snapshots.restorable().mark) input_.rewind(*mark, seats.front().node);
    StartMembers order{.job = id_, .seats = seats, .input_prologue = input_.prologue()};
    if (outage_) order.new_nodes = nodes_beyond(life_.proven.nodes, seats);
    context_.send(open_nodes_, order);
}

void Job::end(int status, std::string cause, int signal, bool awaits_last_words) {
    if (closing_) return;
    if (is_relaunching() && status == 1) return give_up_recovery(cause);
    outage_.reset();
    closing_ = {status, std::move(cause), context_.after(closing_time)};
    snapshots_.close(closing_->cause.empty() ? "the program finished first" : closing_->cause);
    if (attempt_ && !attempt_->is_committed()) abandon_resize("the job ended");
    if (wish_ && !attempt_ && state().phase == JobPhase::running) wish_->answer_satisfied();
    if (wish_) wish_->fail(closing_->cause.empty() ? "the job has ended" : "the job has ended: " + closing_->cause);
    wish_.reset();
    context_.send(open_nodes_, CloseJob{.job = id_, .signal = signal, .awaits_last_words = awaits_last_words});
}

void Job::cancel(std::optional<LinkId> link, int signal) {
    if (link) cancellers_.push_back(*link);
    if (closing_ && signal == SIGKILL) context_.send(open_nodes_, CloseJob{id_, signal});
    cancel_signal_ = signal;
    context_.touch();
    const char* cause = signal == SIGINT ? "interrupted" : "cancelled";
    has_offspring_ ? fail(128 + signal, cause, signal) : end(128 + signal, cause, signal);
}

void Job::review_closing() {
    if (has_offspring_) return;
    if (!open_nodes_.empty()) {
        if (!context_.due(closing_->deadline)) return;
        notify(fmt::format("{} did not confirm the end of {} within {}",
                           name_some({open_nodes_.begin(), open_nodes_.end()}), spec_.name,
                           format_duration(closing_time)));
        context_.send(client_, EndUnconfirmed{id_});
    }
    if (snapshots_.is_writing() && !context_.due(closing_->deadline)) return;
    snapshots_.discard();
    // Whatever became of its ranks afterwards, its work is safe.
    if (state().snapshots.is_suspended) {
        closing_->status = suspended_status;
        closing_->cause = "suspended into " + state().snapshots.on_disk->folder;
        context_.send(client_, JobSuspended{.job = id_});
    }
    context_.record(JobEnded{id_, closing_->status, closing_->cause});
    if (!descent_) {
        context_.finish(client_, closing_->status, closing_->cause.empty() ? "" : spec_.name + ": " + closing_->cause);
    }
    for (const LinkId link : cancellers_) context_.finish(link, 0);
    snapshots_.answer_waiters();
}

void Job::review() {
    review_shape();
    review_snapshots();
    note_proven_extent();
    if (closing_) return review_closing();
    if (is_interrupted() || is_relaunching()) return review_outage();
    if (state().phase == JobPhase::running && state().processes.empty()) return end(status_, cause_);
    review_progress();
    if (closing_ || is_interrupted()) return;
    review_leavers();
    review_resize();
    review_wish();
    review_pulse();
}

void Job::notify(const std::string& text) { context_.send(client_, Notice{text}); }

void Job::tell(int group, News news) {
    const Seats& seats = state().seats;
    const auto first = std::find_if(seats.begin(), seats.end(), [&](const Seat& seat) { return seat.group == group; });
    if (first == seats.end()) return;
    news.job = id_;
    news.member = first->member;
    context_.send(NodeNames{first->node}, news);
}

void Job::tell_listeners(const News& news) {
    for (const int group : listeners_) tell(group, news);
}

bool Job::receive_from_agent(const std::string& node, const Packet& packet) {
    if (packet.is<Output>()) {
        context_.send(client_, packet);
        if (!must_end_.empty()) release_output({node});
        return true;
    }
    if (const auto dropped = packet.as<JobDropped>()) {
        end(1, fmt::format("the agent of {} cannot serve it: {}", node, dropped->cause));
        return true;
    }
    if (snapshots_.receive(node, packet) || files_.receive(packet, open_nodes_)) return true;
    if (packet.is<Held>() || packet.is<Arrived>() || packet.is<Vetted>()) {
        follow_agreement(node, packet);
        return true;
    }
    return packet
        .dispatch<InputWanted, InputRead, MemberStarted, MemberReached, MemberFailed, MemberWarned, MemberExited,
                  JobClosed, FenceIn, Inspection, MemberRunning, SizesRequested, GroupListens, StepsCounted>(
            [&](const auto& message) { receive(node, message); });
}

bool Job::receive_from_client(const Packet& packet) {
    if (const auto input = packet.as<Input>()) {
        context_.send(NodeNames{input->node}, packet);
    } else if (const auto written = packet.as<OutputWritten>()) {
        context_.send(NodeNames{written->node}, *written);
    } else if (const auto signal = packet.as<SignalJob>()) {
        context_.send(nodes_of(state().seats), SignalJob{id_, signal->signal});
    } else if (const auto request = packet.as<Cancel>()) {
        cancel(std::nullopt, request->signal);
    } else if (const auto warning = packet.as<SuspendJob>()) {
        suspend_or_end(warning->reason);
    } else {
        return false;
    }
    return true;
}

void Job::receive(const std::string& /*node*/, const InputWanted& wanted) {
    using enum InputRelay::Rereads;
    if (closing_ || is_interrupted()) return;
    if (spec_.mode == Mode::restart) return input_.receive(wanted, everything);
    if (is_plain_program() || spec_.activation != Activation::mpi)
        return input_.receive(wanted, takes_snapshots() ? everything : nothing);
    input_.receive(wanted, takes_snapshots() ? since_snapshot : prologue);
}

void Job::receive(const std::string& /*node*/, const InputRead& read) { input_.receive(read); }

void Job::receive(const std::string& node, const JobClosed& /*closed*/) {
    if (open_nodes_.erase(node) == 1) context_.touch();
}

void Job::receive(const std::string& node, const FenceIn& part) {
    Fence& fence = fences_[part.tag];
    if (fence.nodes.insert(node).second) fence.data += part.data;
    if (std::ssize(fence.nodes) < part.parties) return;
    context_.send(fence.nodes, FenceOut{id_, part.tag, std::move(fence.data)});
    fences_.erase(part.tag);
}

void Job::node_joined(const std::string& node) {
    avoided_.erase(node);
    tell_listeners({.kind = NewsKind::node_added, .slots = context_.state().nodes.at(node).slots, .text = node});
}

void Job::node_leaves(const std::string& node, const std::string& cause) {
    open_nodes_.erase(node);
    tell_listeners({.kind = NewsKind::node_removed, .slots = context_.state().nodes.at(node).slots, .text = node});
    for (const auto& [member, process] : state().processes) {
        if (process.node != node) continue;
        lingering_.erase(member);
        if (depends_on(member)) {
            recover(1, fmt::format("{} was lost with its node: {}", name_member(state(), member), cause));
        }
    }
    if (attempt_ && !attempt_->is_committed() && attempt_->involves(node)) {
        resize_failed(fmt::format("node {} was lost: {}", node, cause));
    }
}

}  // namespace ductile::core
