// A job's requests for other sizes, and its attempts to get there.

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "core/job.hpp"
#include "core/placement.hpp"
#include "core/shape_checks.hpp"

namespace ductile::core {
namespace {

/// The rest after a failed resize doubles between these, so that a lasting fault costs little.
constexpr Duration shortest_rest = std::chrono::seconds(2);
constexpr Duration longest_rest = std::chrono::minutes(10);
/// The same for nodes on which newcomers have failed. The fault may have been a passing one.
constexpr Duration shortest_avoidance = std::chrono::minutes(1);
constexpr Duration longest_avoidance = std::chrono::hours(1);
/// `ductile resize` waits this long for leavers to exit, so that a script finds them gone and their slots free.
constexpr Duration leavers_exit_time = std::chrono::seconds(2);
/// For how long a program that repeats a request gets the same refusal, unless slots come free.
constexpr Duration refusal_time = std::chrono::seconds(10);

}  // namespace

bool Job::is_steady() const { return is_undisturbed() && !snapshots_.wants_suspension(); }

bool Job::is_undisturbed() const {
    return state().phase == JobPhase::running && before_first_epoch_.empty() && !attempt_ && !winding_down_ &&
           !closing_ && !outage_ && !descent_ && tie_.empty();
}

void Job::request(const Resize& request, const std::string& by, std::optional<LinkId> waiter) {
    if (closing_) throw Error(fmt::format("cannot resize {}: the job is ending", spec_.name));
    if (descent_) throw InputError(fmt::format("cannot resize {}: a spawned job keeps its size", spec_.name));
    const std::vector<MemberId> leavers = resolve_leavers(state(), request.leavers, geometry_.tile);
    const std::string sizes = request.sizes.empty() ? shrink_request(state(), leavers) : request.sizes;
    const auto wanted = sizes.empty() ? wanted_sizes(state()) : resolve_request(state(), request.group, sizes);
    check_request(state(), geometry_, wanted, leavers);
    // A program may repeat its request at every step, or from every rank.
    if (by == "program" && wanted == wanted_sizes(state()) && std::ranges::includes(state().dismissed, leavers)) return;
    if (by == "program" && leavers.empty() && is_still_refused(wanted)) {
        return tell_listeners({.kind = NewsKind::refused, .text = refusal_->message});
    }
    if (!wish_) wish_.emplace(context_, id_);
    wish_->renew(wanted, leavers, by, request.timeout);
    if (waiter) wish_->add_waiter(*waiter);
    if (by != "program") stop_resting();
    if (!attempt_ || attempt_->is_committed()) return;
    if (!is_as_wanted(state(), state().resize->after)) return abandon_resize("other sizes were asked for");
    if (request.timeout) attempt_->set_deadline(wish_->deadline());
}

/// Taking such a request up anew at each step would fill the log, and drop every reclaim or migration under way.
bool Job::is_still_refused(const std::vector<SizeSet>& sizes) const {
    return refusal_ && refusal_->sizes == sizes && free_slots(context_.state()) <= refusal_->free_slots &&
           (attempt_ || context_.now() < refusal_->until);
}

void Job::receive(const std::string& /*node*/, const SizesRequested& requested) {
    if (closing_ || winding_down_ || is_interrupted()) return;
    try {
        request({.group = requested.group, .sizes = requested.sizes, .leavers = requested.leavers}, "program",
                std::nullopt);
    } catch (const InputError& error) {
        if (warned_topics_.insert(error.what()).second) notify(error.what());
        tell_listeners({.kind = NewsKind::refused, .text = error.what()});
    }
}

void Job::receive(const std::string& /*node*/, const GroupListens& listens) {
    if (listens.group < 0 || listens.group >= std::ssize(spec_.groups)) return;
    listeners_.insert(listens.group);
    context_.touch();
}

void Job::refuse_wish(const std::string& cause) {
    const bool has_waiters = wish_->has_waiters();
    const std::vector<SizeSet> sizes = wanted_sizes(state());
    const std::string message = wish_->fail(cause);
    // Only a lack of room is known the moment that the request comes.
    if (wish_->since() == context_.now()) {
        refusal_ = {sizes, message, free_slots(context_.state()), context_.now() + refusal_time};
    }
    wish_.reset();
    if (winding_down_) return;
    if (!has_waiters && warned_topics_.insert(message).second) notify(message);
    tell_listeners({.kind = NewsKind::refused, .text = message});
}

void Job::resize(ResizePlan plan) {
    snapshots_.yield("a resize goes first");
    plan.waits_for_snapshot = snapshots_.occupies_ranks();
    open_on(plan.newcomers);
    cast_plain(plan.newcomers, plan.leavers);
    send_map_ahead(plan.newcomers);
    plan.input_prologue = input_.prologue();
    if (members_in_mpi_ > 0) plan.new_nodes = nodes_beyond(nodes_of(state().seats), plan.newcomers);
    cast_processes(plan, state(), spec_.mode, next_member_, next_trial_member_);
    attempt_.emplace(context_, id_, ++rounds_, std::move(plan), spec_.resize_timeout);
}

void Job::abandon_resize(const std::string& cause) {
    attempt_->drop(cause);
    attempt_.reset();
}

void Job::resize_failed(const std::string& cause) {
    const Purpose purpose = attempt_->plan().purpose;
    const int size = static_cast<int>(state().resize->after.size());
    abandon_resize(cause);
    if (purpose == Purpose::tune) {
        tuning_refusal_ = cause;
        return;
    }
    rest_ = std::clamp(rest_ * 2, shortest_rest, longest_rest);
    // Other jobs get their turn to give slots back before this one is asked again.
    if (purpose == Purpose::reclaim) rest_ = std::max(rest_, context_.settings().reclaim_time);
    rest_until_ = context_.after(rest_);

    if (wish_ && !is_as_wanted(state(), state().seats)) return refuse_wish(cause);
    const std::string message =
        fmt::format("{} stays at {} and does not go to {}: {}", spec_.name, state().size(), size, cause);
    notify(message);
    tell_listeners({.kind = NewsKind::refused, .text = message});
}

void Job::follow_agreement(const std::string& node, const Packet& packet) {
    if (!attempt_) return;
    if (const auto cause = attempt_->receive(node, packet)) return resize_failed(*cause);
    if (!attempt_->is_agreed()) return;
    if (!tie_.empty()) return abandon_resize(tie_);
    attempt_->commit();
}

void Job::receive(const std::string& /*node*/, const MemberRunning& running) {
    if (closing_ || is_interrupted()) return;
    if (before_first_epoch_.erase(running.member) == 1 && before_first_epoch_.empty()) {
        context_.record(EpochStarted{.job = id_, .name = spec_.name, .epoch = state().epoch, .size = state().size()});
        watchdog_.reset();
        if (outage_) report_recovery();
        epoch_began_ = context_.now();
        begin_measuring({}, false);
    }
    if (const auto epoch = attempt_ ? attempt_->member_runs(running) : std::nullopt) begin_epoch(*epoch);
}

void Job::begin_epoch(const EpochStarted& epoch) {
    leavers_watchdog_.reset();
    for (const MemberId member : attempt_->plan().leavers) {
        if (state().processes.contains(member)) lingering_.insert(member);
    }
    for (const Seat& seat : attempt_->plan().newcomers) avoided_.erase(seat.node);
    const bool took_offer = attempt_->plan().purpose == Purpose::offer;
    note_steps(state().epoch, attempt_->committed_call());
    attempt_.reset();
    watchdog_.reset();
    left_.clear();
    rest_ = {};
    epoch_began_ = context_.now();
    context_.record(epoch);
    begin_measuring(epoch.pause, took_offer);
    context_.send(client_, epoch);
    if (!wish_) return;
    wish_->announce(epoch);
    if (!is_as_wanted(state(), state().seats)) wish_->answer_satisfied();
}

void Job::avoid(NodeNames nodes) {
    if (nodes.empty()) return;
    avoided_.merge(nodes);
    avoidance_ = std::clamp(avoidance_ * 2, shortest_avoidance, longest_avoidance);
    avoid_until_ = context_.after(avoidance_);
}

void Job::review_resize() {
    if (!avoided_.empty() && context_.due(avoid_until_)) avoided_.clear();
    const auto cause = attempt_ ? attempt_->overdue() : std::nullopt;
    if (!cause) return;
    if (attempt_->plan().purpose != Purpose::tune) avoid(attempt_->nodes_to_blame());
    resize_failed(*cause);
}

void Job::review_wish() {
    if (!wish_ || attempt_) return;
    if (state().phase == JobPhase::running && !outage_ && is_as_wanted(state(), state().seats)) {
        if (!lingering_.empty() && !context_.due(epoch_began_ + leavers_exit_time)) return;
        wish_->fulfil();
        wish_.reset();
        context_.touch();
        return;
    }
    if (winding_down_) return refuse_wish("the program finished first");

    if (!tie_.empty() && before_first_epoch_.empty()) return review_tied_wish();

    // Waiting for slots is the planner's business.
    if (is_waiting() || before_first_epoch_.empty()) return;
    if (is_plain_program()) {
        return refuse_wish("the program does not use libductile; port it, or run it with --mode restart");
    }
    const Time deadline = wish_->deadline().value_or(std::max(wish_->since(), epoch_began_) + spec_.resize_timeout);
    if (!context_.due(deadline)) return;
    refuse_wish(
        fmt::format("the program did not call ductile_next_epoch and ductile_should_resize within {}; only "
                    "one that uses libductile can be resized",
                    format_duration(deadline - wish_->since())));
}

}  // namespace ductile::core
