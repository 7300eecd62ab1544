#include "core/tuner.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "core/placement.hpp"

namespace ductile::core {
namespace {

/// A setting is kept only if it wins by more than the noise of a short measurement.
constexpr double least_gain = 1.05;
/// Steps are counted four times a second, so a count is off by up to one step, or a quarter of a second if that is
/// less. With either of these that is 2%, and cannot pass for a gain.
constexpr uint64_t enough_steps = 50;
constexpr Duration enough_time = std::chrono::milliseconds(12'500);

}  // namespace

TuneRequest::TuneRequest(Context& context, Job& job, const Tune& tune, std::optional<LinkId> waiter)
    : context_(context), job_(job), waiter_(waiter), searches_(tune.automatic), window_(tune.window) {
    std::vector<TuningChoice> choices = parse_tuning(tune.settings, searches_);
    if (choices.empty() && !searches_) throw InputError("no setting is given; write KEY=VALUE or --auto");
    if (choices.empty()) choices = default_tuning_choices();
    Tuning tuning = job.state().tuning;
    for (const TuningChoice& choice : choices) {
        for (const std::string& value : choice.values) candidates_.emplace_back(choice.key, value);
        if (!searches_) set_tuning(tuning, choice.key, choice.values.front());
    }
    aim_at(std::move(tuning));
}

void TuneRequest::aim_at(Tuning tuning) {
    target_ = std::move(tuning);
    deadline_ = context_.after(std::max(window_, enough_time) + job_.spec().resize_timeout);
    first_count_.reset();
    rate_.reset();
}

void TuneRequest::receive(const StepsCounted& counted) {
    if (job_.attempt() || job_.state().tuning != target_ || counted.epoch != job_.state().epoch) return;
    // Counting from the first report leaves out the epoch's warm-up.
    if (!first_count_ || first_count_->epoch != counted.epoch) first_count_ = counted;
    const Duration elapsed = counted.elapsed - first_count_->elapsed;
    const uint64_t steps = counted.calls - first_count_->calls;
    if (elapsed < window_ || elapsed == Duration::zero() || (steps < enough_steps && elapsed < enough_time)) return;
    rate_ = static_cast<double>(steps) / to_seconds(elapsed);
    context_.touch();
}

bool TuneRequest::review() {
    if (job_.is_closing()) {
        finish(1, fmt::format("cannot tune {}: the job has ended", job_.spec().name));
        return true;
    }
    if (job_.is_plain_program()) {
        finish(1, fmt::format("cannot tune {}: the program does not use libductile", job_.spec().name));
        return true;
    }
    if (const auto refusal = job_.take_tuning_refusal()) {
        if (searches_ && target_ != best_) {
            say(fmt::format("{}: refused: {}", describe_tuning(target_), *refusal));
            return try_next();
        }
        finish(1, fmt::format("cannot tune {} to {}: {}", job_.spec().name, describe_tuning(target_), *refusal));
        return true;
    }
    // A resize has deadlines of its own.
    if (job_.attempt()) return false;
    if (job_.state().tuning != target_) return apply();
    if (searches_) return measure();

    std::string message = fmt::format("{} runs with {}", job_.spec().name, describe_tuning(target_));
    if (first_rate_ > 0)
        message += fmt::format(": {:.4g} steps/s, {:.2f}x as many as before", best_rate_, best_rate_ / first_rate_);
    finish(0, message);
    return true;
}

bool TuneRequest::apply() {
    const JobState& state = job_.state();
    if (job_.is_steady() && is_as_wanted(state, state.seats) && !is_draining(context_.state(), state)) {
        deadline_ = context_.after(std::max(window_, enough_time) + 2 * job_.spec().resize_timeout);
        job_.resize({.purpose = Purpose::tune, .reason = "tuning", .wanted_since = context_.now(), .tuning = target_});
        return false;
    }
    if (!context_.due(deadline_)) return false;
    const char* obstacle = job_.is_steady() ? "a resize that waits for slots has not ended"
                                            : "it did not compute in an epoch of libductile";
    finish(1, fmt::format("cannot tune {}: {} within {}; it keeps {}", state.name, obstacle,
                          format_duration(job_.spec().resize_timeout), describe_tuning(state.tuning)));
    return true;
}

bool TuneRequest::measure() {
    const JobState& state = job_.state();
    if (!rate_) {
        if (!context_.due(deadline_)) return false;
        if (first_rate_ > 0 && target_ != best_) {
            say(fmt::format("{}: too slow to measure; the search ends here", describe_tuning(target_)));
            candidates_.clear();
            return try_next();
        }
        finish(1, fmt::format("cannot tune {}: its speed is unknown, as it did not call ductile_should_resize twice "
                              "within {}; it keeps {}",
                              state.name, format_duration(job_.spec().resize_timeout), describe_tuning(state.tuning)));
        return true;
    }
    if (first_rate_ == 0) {
        first_rate_ = *rate_;
        measured_seats_ = state.seats;
    }
    if (state.seats.size() != measured_seats_.size() || nodes_of(state.seats) != nodes_of(measured_seats_)) {
        say("the job was resized, so its speeds no longer compare; the search ends here");
        candidates_.clear();
        return try_next();
    }
    say(fmt::format("{}: {:.4g} steps/s", describe_tuning(target_), *rate_));
    if (*rate_ > best_rate_ * least_gain) {
        best_ = target_;
        best_rate_ = *rate_;
    }
    return try_next();
}

bool TuneRequest::try_next() {
    Tuning next = best_;
    for (; next == best_ && !candidates_.empty(); candidates_.pop_front()) {
        set_tuning(next, candidates_.front().first, candidates_.front().second);
    }
    searches_ = next != best_;
    aim_at(std::move(next));
    return false;
}

void TuneRequest::say(const std::string& text) {
    if (waiter_) context_.send(*waiter_, Notice{text});
}

void TuneRequest::finish(int status, const std::string& message) {
    if (waiter_) return context_.finish(*waiter_, status, message);
    if (job_.is_closing()) return;
    job_.notify(message);
    if (status != 0) job_.tell_listeners({.kind = NewsKind::refused, .text = message});
}

void Tuner::request(Job& job, const Tune& tune, std::optional<LinkId> waiter) {
    if (job.spec().mode == Mode::restart) {
        throw InputError(fmt::format(
            "cannot tune {}: only libductile can apply settings, and it runs under --mode restart", job.spec().name));
    }
    if (job.spec().activation != Activation::mpi) {
        throw InputError(fmt::format("cannot tune {}: its activation is {}, so it has no MPI world", job.spec().name,
                                     name_of(job.spec().activation)));
    }
    if (!requests_.try_emplace(job.id(), context_, job, tune, waiter).second) {
        throw Error(fmt::format("cannot tune {}: it is being tuned already", job.spec().name));
    }
}

bool Tuner::overhear(Job& job, const Packet& packet) {
    if (const auto requested = packet.as<TuningRequested>()) {
        try {
            request(job, {.settings = requested->settings, .automatic = requested->automatic}, std::nullopt);
        } catch (const Error& error) {
            job.notify(error.what());
            job.tell_listeners({.kind = NewsKind::refused, .text = error.what()});
        }
        return true;
    }
    if (const auto counted = packet.as<StepsCounted>(); counted && requests_.contains(job.id())) {
        requests_.at(job.id()).receive(*counted);
    }
    return false;
}

void Tuner::review() {
    for (auto request = requests_.begin(); request != requests_.end();) {
        request = request->second.review() ? requests_.erase(request) : std::next(request);
    }
}

}  // namespace ductile::core
