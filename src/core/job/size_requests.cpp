#include "core/job/size_requests.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "core/job/resizing.hpp"
#include "core/job/restarts.hpp"
#include "core/job/size_request.hpp"

namespace ductile::core {
namespace {

/// `ductile resize` waits this long for leavers to exit, so that a script finds them gone and their slots free.
constexpr Duration leavers_exit_time = std::chrono::seconds(2);
/// For how long a program that repeats a request gets the same refusal, unless slots come free.
constexpr Duration refusal_time = std::chrono::seconds(10);

/// Throws InputError.
SizesWanted resolve(const Context& context, const Job& job, const Resize& request, const std::string& by) {
    if (lineage_of(job) != nullptr)
        throw InputError(fmt::format("cannot resize {}: a spawned job keeps its size", job.spec.name));
    const JobState& state = context.job(job.id);
    const std::vector<MemberId> leavers = resolve_leavers(state, request.leavers, job.geometry.tile);
    const std::string sizes = request.sizes.empty() ? shrink_request(state, leavers) : request.sizes;
    const auto wanted = sizes.empty() ? wanted_sizes(state) : resolve_request(state, request.group, sizes);
    check_request(state, job.geometry, wanted, leavers);
    return {job.id, wanted, by, leavers};
}

SizeRequest& take_up(Context& context, Job& job, const SizesWanted& wanted, std::optional<Duration> timeout) {
    const JobState& state = context.job(job.id);
    SizeRequest& request =
        job.size_request ? *job.size_request : job.size_request.emplace(SizeRequest{job.id, wanted_sizes(state)});
    context.record(wanted);
    request.since = context.now();
    request.deadline = timeout ? std::optional(request.since + *timeout) : std::nullopt;
    auto* resizing = std::get_if<Resizing>(&job.phase);
    if (resizing == nullptr || resizing->attempt.is_committed()) return request;
    if (!is_as_wanted(state, state.resize->after)) {
        abandon_resize(context, job, "other sizes were asked for");
    } else if (timeout) {
        resizing->attempt.plan.deadline = request.deadline;
        resizing->attempt.plan.wanted_since = request.since;
    }
    return request;
}

/// Taking such a request up anew at each step would fill the log, and drop every reclaim or migration under way.
bool is_still_refused(const Context& context, const Job& job, const std::vector<SizeSet>& sizes) {
    const auto& refusal = job.refusal;
    return refusal && refusal->sizes == sizes && context.pool().free_slots <= refusal->free_slots &&
           (is_in<Resizing>(job) || context.now() < refusal->until);
}

std::string refuse(Context& context, Job& job, const std::string& cause) {
    SizeRequest request = *std::exchange(job.size_request, std::nullopt);
    const bool has_waiters = !request.waiters.empty();
    std::string message = request.fail(context, cause);
    if (!job.launch.wind_down)
        tell_of_refusal(context, job, message, !has_waiters && job.warned_topics.insert(message).second);
    return message;
}

/// The time that the request has had, once that is over. It counts from `start`, unless the request has a deadline.
std::optional<std::string> time_if_overdue(Context& context, const Job& job, Time start) {
    const SizeRequest& request = *job.size_request;
    const Time deadline = request.deadline.value_or(start + job.spec.resize_timeout);
    return context.due(deadline) ? std::optional(format_duration(deadline - request.since)) : std::nullopt;
}

}  // namespace

void request_sizes(Context& context, Job& job, const Resize& request, std::optional<LinkId> waiter) {
    if (is_in<Closing>(job)) throw Error(fmt::format("cannot resize {}: the job is ending", job.spec.name));
    const SizesWanted wanted = resolve(context, job, request, "user");
    SizeRequest& taken = take_up(context, job, wanted, request.timeout);
    if (waiter) taken.waiters.push_back({*waiter, wanted.sizes, wanted.leavers});
    stop_resting(context, job);
}

void request_sizes(Context& context, Job& job, const SizesRequested& requested) {
    if (is_dying(job) || job.launch.wind_down) return;
    try {
        const JobState& state = context.job(job.id);
        const Resize request{.group = requested.group, .sizes = requested.sizes, .leavers = requested.leavers};
        const SizesWanted wanted = resolve(context, job, request, "program");
        // A program may repeat its request at every step, or from every rank.
        if (wanted.sizes == wanted_sizes(state) && std::ranges::includes(state.dismissed, wanted.leavers)) return;
        if (wanted.leavers.empty() && is_still_refused(context, job, wanted.sizes)) {
            return tell_of_refusal(context, job, job.refusal->message, false);
        }
        take_up(context, job, wanted, std::nullopt);
    } catch (const InputError& error) {
        tell_of_refusal(context, job, error.what(), job.warned_topics.insert(error.what()).second);
    }
}

void refuse_request(Context& context, Job& job, const std::string& cause) { refuse(context, job, cause); }

void refuse_for_lack_of_room(Context& context, Job& job, const std::string& cause) {
    const std::vector<SizeSet> sizes = wanted_sizes(context.job(job.id));
    job.refusal = {sizes, refuse(context, job, cause), context.pool().free_slots, context.now() + refusal_time};
}

// Waiting for slots is the planner's business.
void review_request(Context& context, Job& job) {
    if (!job.size_request || is_in<Resizing>(job) || is_in<Waiting>(job)) return;
    const JobState& state = context.job(job.id);
    const auto* starting = std::get_if<Starting>(&job.phase);
    if ((starting == nullptr || !starting->outage) && is_as_wanted(state, state.seats)) {
        if (is_settling(context, job)) return;
        if (!job.launch.departed.empty() && !context.due(job.launch.epoch_began + leavers_exit_time)) return;
        std::exchange(job.size_request, std::nullopt)->fulfil(context);
        return context.touch();
    }
    if (job.launch.wind_down) return refuse_request(context, job, "the program finished first");
    if (starting == nullptr) {
        const auto time = job.relations.tie ? time_if_overdue(context, job, job.size_request->since) : std::nullopt;
        if (!time) return;
        return refuse_request(
            context, job,
            fmt::format("{}, which a resize would cut, and that did not end within {}", *job.relations.tie, *time));
    }
    if (job.spec.mode == Mode::restart) return;  // Its recipe prepares the start, which has its own deadline.
    if (job.is_plain_program) {
        return refuse_request(context, job,
                              "the program does not use libductile; port it, or run it with --mode restart");
    }
    const auto time = time_if_overdue(context, job, std::max(job.size_request->since, job.launch.epoch_began));
    if (!time) return;
    refuse_request(context, job,
                   fmt::format("the program did not call ductile_next_epoch and ductile_should_resize within {}; only "
                               "one that uses libductile can be resized",
                               *time));
}

}  // namespace ductile::core
