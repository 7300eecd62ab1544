// A job's measured speeds, and what its automatic bidder makes of them.

#include "core/job.hpp"

namespace ductile::core {

void Job::begin_measuring(Duration pause, bool took_offer) {
    speedometer_ = {};
    for (int group = 0; group < std::ssize(spec_.groups); ++group) {
        trials_[group].epoch_started(state().group_size(group), pause, took_offer && !listens(group), context_.now());
    }
}

void Job::receive(const std::string& /*node*/, const StepsCounted& counted) {
    if (!is_steady() || counted.epoch != state().epoch) return;
    note_steps(counted.epoch, counted.calls);
    const std::optional<double> speed = speedometer_.read(counted.calls, counted.elapsed);
    if (!speed) return;
    const auto logged = state().steps_per_second.find(state().size());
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
