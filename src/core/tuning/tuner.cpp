#include "core/tuning/tuner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "core/job/resizing.hpp"
#include "core/scheduling/placement.hpp"

namespace ductile::core {
namespace {

/// A setting is kept only if it wins by more than the noise of a short measurement.
constexpr double least_gain = 1.05;
/// Steps are counted four times a second, so a count is off by up to one step, or a quarter of a second if that is
/// less. With either of these that is 2%, and cannot pass for a gain.
constexpr uint64_t enough_steps = 50;
constexpr Duration enough_time = std::chrono::milliseconds(12'500);

/// One `ductile tune`. Each change of settings is a resize to the same size. A search changes one setting at a time,
/// measures the job's steps per second, and goes on from the fastest so far.
class TuneRequest {
public:
    TuneRequest(Context& context, Job& job, Tuner::Request& state) : context_(context), job_(job), state_(state) {}

    /// Comes first. Throws InputError.
    void begin(const Tune& tune, std::optional<LinkId> waiter) {
        state_.waiter = waiter;
        state_.searches = tune.automatic;
        state_.window = tune.window;
        std::vector<TuningChoice> choices = parse_tuning(tune.settings, state_.searches);
        if (choices.empty() && !state_.searches) throw InputError("no setting is given; write KEY=VALUE or --auto");
        if (choices.empty()) choices = default_tuning_choices();
        Tuning tuning = context_.job(job_.id).tuning;
        for (const TuningChoice& choice : choices) {
            for (const std::string& value : choice.values) state_.candidates.emplace_back(choice.key, value);
            if (!state_.searches) set_tuning(tuning, choice.key, choice.values.front());
        }
        aim_at(std::move(tuning));
    }

    void receive(const StepsCounted& counted) {
        if (attempt_of(job_) || context_.job(job_.id).tuning != state_.target ||
            counted.epoch != context_.job(job_.id).epoch)
            return;
        // Counting from the first report leaves out the epoch's warm-up.
        if (!state_.first_count || state_.first_count->epoch != counted.epoch) state_.first_count = counted;
        const Duration elapsed = counted.elapsed - state_.first_count->elapsed;
        const uint64_t steps = counted.calls - state_.first_count->calls;
        if (elapsed < state_.window || elapsed == Duration::zero() || (steps < enough_steps && elapsed < enough_time))
            return;
        state_.rate = static_cast<double>(steps) / to_seconds(elapsed);
        context_.touch();
    }

    /// True when it is done.
    bool review() {
        if (is_in<Closing>(job_)) {
            return finish(1, fmt::format("cannot tune {}: the job has ended", job_.spec.name));
        }
        if (job_.is_plain_program) {
            return finish(1, fmt::format("cannot tune {}: the program does not use libductile", job_.spec.name));
        }
        if (const auto refusal = std::exchange(job_.tuning_refusal, std::nullopt)) {
            if (state_.searches && state_.target != state_.best) {
                say(fmt::format("{}: refused: {}", describe_tuning(state_.target), *refusal));
                return try_next();
            }
            return finish(
                1, fmt::format("cannot tune {} to {}: {}", job_.spec.name, describe_tuning(state_.target), *refusal));
        }
        // A resize has deadlines of its own.
        if (attempt_of(job_)) return false;
        if (context_.job(job_.id).tuning != state_.target) return apply();
        if (state_.searches) return measure();

        std::string message = fmt::format("{} runs with {}", job_.spec.name, describe_tuning(state_.target));
        if (state_.first_rate > 0)
            message += fmt::format(": {:.4g} steps/s, {:.2f}x as many as before", state_.best_rate,
                                   state_.best_rate / state_.first_rate);
        return finish(0, message);
    }

    bool finish(int status, const std::string& message) {
        if (state_.waiter) {
            context_.finish(*state_.waiter, status, message);
        } else if (!is_in<Closing>(job_)) {
            status != 0 ? tell_of_refusal(context_, job_, message) : notify(context_, job_, message);
        }
        return true;
    }

private:
    void aim_at(Tuning tuning) {
        state_.target = std::move(tuning);
        state_.deadline = context_.after(std::max(state_.window, enough_time) + job_.spec.resize_timeout);
        state_.first_count.reset();
        state_.rate.reset();
    }

    bool apply() {
        const JobState& state = context_.job(job_.id);
        if (is_steady(job_) && is_as_wanted(state, state.seats) && !is_draining(context_.pool(), state)) {
            state_.deadline = context_.after(std::max(state_.window, enough_time) + 2 * job_.spec.resize_timeout);
            begin_resize(context_, job_,
                         {.purpose = Purpose::tune,
                          .reason = "tuning",
                          .wanted_since = context_.now(),
                          .tuning = state_.target});
            return false;
        }
        if (!context_.due(state_.deadline)) return false;
        const char* obstacle = is_steady(job_) ? "a resize that waits for slots has not ended"
                                               : "it did not compute in an epoch of libductile";
        return finish(1, fmt::format("cannot tune {}: {} within {}; it keeps {}", state.name, obstacle,
                                     format_duration(job_.spec.resize_timeout), describe_tuning(state.tuning)));
    }

    bool measure() {
        const JobState& state = context_.job(job_.id);
        if (!state_.rate) {
            if (!context_.due(state_.deadline)) return false;
            if (state_.first_rate > 0 && state_.target != state_.best) {
                return end_search(fmt::format("{}: too slow to measure", describe_tuning(state_.target)));
            }
            return finish(
                1, fmt::format("cannot tune {}: its speed is unknown, as it did not call ductile_should_resize twice "
                               "within {}; it keeps {}",
                               state.name, format_duration(job_.spec.resize_timeout), describe_tuning(state.tuning)));
        }
        if (state_.first_rate == 0) {
            state_.first_rate = *state_.rate;
            state_.measured_seats = state.seats;
        }
        if (state.seats.size() != state_.measured_seats.size() ||
            nodes_of(state.seats) != nodes_of(state_.measured_seats)) {
            return end_search("the job was resized, so its speeds no longer compare");
        }
        say(fmt::format("{}: {:.4g} steps/s", describe_tuning(state_.target), *state_.rate));
        if (*state_.rate > state_.best_rate * least_gain) {
            state_.best = state_.target;
            state_.best_rate = *state_.rate;
        }

        return try_next();
    }

    bool try_next() {
        Tuning next = state_.best;
        for (; next == state_.best && !state_.candidates.empty(); state_.candidates.pop_front()) {
            set_tuning(next, state_.candidates.front().first, state_.candidates.front().second);
        }
        state_.searches = next != state_.best;
        aim_at(std::move(next));
        return false;
    }

    bool end_search(const std::string& cause) {
        say(cause + "; the search ends here");
        state_.candidates.clear();
        return try_next();
    }

    void say(const std::string& text) {
        if (state_.waiter) context_.send(*state_.waiter, Notice{text});
    }

    Context& context_;
    Job& job_;
    Tuner::Request& state_;
};

}  // namespace

void Tuner::request(Job& job, const Tune& tune, std::optional<LinkId> waiter) {
    if (job.spec.mode == Mode::restart) {
        throw InputError(fmt::format(
            "cannot tune {}: only libductile can apply settings, and it runs under --mode restart", job.spec.name));
    }
    if (job.spec.activation != Activation::mpi) {
        throw InputError(fmt::format("cannot tune {}: its activation is {}, so it has no MPI world", job.spec.name,
                                     name_of(job.spec.activation)));
    }
    Request request;
    TuneRequest(context_, job, request).begin(tune, waiter);
    if (!requests_.try_emplace(job.id, std::move(request)).second) {
        throw Error(fmt::format("cannot tune {}: it is being tuned already", job.spec.name));
    }
}

bool Tuner::overhear(Job& job, const Packet& packet) {
    if (const auto requested = packet.as<TuningRequested>()) {
        try {
            request(job, {.settings = requested->settings, .automatic = requested->automatic}, std::nullopt);
        } catch (const Error& error) {
            tell_of_refusal(context_, job, error.what());
        }
        return true;
    }
    if (const auto counted = packet.as<StepsCounted>(); counted && requests_.contains(job.id)) {
        TuneRequest(context_, job, requests_.at(job.id)).receive(*counted);
    }
    return false;
}

void Tuner::review() {
    for (auto request = requests_.begin(); request != requests_.end();) {
        request = TuneRequest(context_, jobs_.at(request->first), request->second).review() ? requests_.erase(request)
                                                                                            : std::next(request);
    }
}

}  // namespace ductile::core
