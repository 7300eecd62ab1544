// A job's measured speeds, and what its automatic bidder makes of them.

#include "core/job.hpp"

namespace ductile::core {

void Job::begin_measuring(Duration pause, bool took_offer) {
    speedometer_ = {};
    pulse_.start(context_.now());
    for (int group = 0; group < std::ssize(spec_.groups); ++group) {
        trials_[group].epoch_started(state().group_size(group), pause, took_offer && !listens(group), context_.now());
    }
}

/// A speed of 0 tells those who watch that the last figure no longer holds.
void Job::review_pulse() {
    if (!is_steady() || !state().steps_per_second.contains(state().size())) return;
    if (const auto deadline = pulse_.deadline(); !deadline || !context_.due(*deadline)) return;
    pulse_.halt();
    context_.record(SpeedMeasured{id_, state().size(), 0});
}

void Job::receive(const std::string& /*node*/, const StepsCounted& counted) {
    if (counted.epoch != state().epoch) return;
    const auto logged = state().steps_per_second.find(state().size());
    if (pulse_.beat(context_.now()) && logged != state().steps_per_second.end()) {
        context_.record(SpeedMeasured{id_, state().size(), logged->second});
    }
    if (!is_steady()) return;
    note_steps(counted.epoch, counted.calls);
    const std::optional<double> speed = speedometer_.read(counted.calls, counted.elapsed);
    if (!speed) return;
    if (logged == state().steps_per_second.end() || is_news(*speed, logged->second)) {
        context_.record(SpeedMeasured{id_, state().size(), *speed});
    }
    if (spec_.growth != Growth::if_faster) return;
    for (auto& [group, trial] : trials_) trial.measured(*speed, context_.now());
    context_.touch();
}

const GrowthTrial* Job::trial(int group) const {
    const auto found = trials_.find(group);
    return spec_.growth != Growth::if_faster || listens(group) || found == trials_.end() ? nullptr : &found->second;
}

}  // namespace ductile::core
