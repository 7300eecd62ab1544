#include "core/queue_survey.hpp"

#include <algorithm>

namespace ductile::core {

void Survey::review(bool is_needed) {
    if (!is_needed) {
        idle_.clear();
        waiting_ = claim_ = 0;
        return;
    }
    if (unseen_ || !context_.due(look_at_)) return;
    unseen_.emplace();
    for (const Helper& helper : helpers_.all()) {
        if (!helper.started) unseen_->push_back(helper.slots);
    }
    context_.send(shell_link, SurveyCluster{});
}

void Survey::receive(const ClusterSurveyed& answer) {
    const std::vector<int> unseen = std::exchange(unseen_, std::nullopt).value_or(std::vector<int>{});
    look_at_ = context_.after(context_.settings().queue.poll_interval);
    idle_ = answer.idle;
    if (!answer.error.empty()) return helpers_.note_trouble(answer.error);

    ++number_;
    int64_t lacking = answer.waiting;
    for (const int slots : idle_) lacking -= slots;
    // A job that would fit may be about to start. If it still waits at the next look, what is idle does not suit it.
    claim_ = static_cast<int>(std::max<int64_t>(lacking, waiting_ > 0 && answer.waiting > 0 ? 1 : 0));
    waiting_ = answer.waiting;
    for (const int slots : unseen) subtract(slots);
}

int Survey::idle_slots(int tile) const {
    int total = 0;
    for (const int slots : idle_) total = std::min(total + slots / tile * tile, SizeSet::max_size);
    return others_wait() ? 0 : total;
}

int Survey::largest_idle(int tile) const {
    return idle_.empty() || others_wait() ? 0 : std::ranges::max(idle_) / tile * tile;
}

void Survey::note_submission(int slots) {
    subtract(slots);
    if (unseen_) unseen_->push_back(slots);
}

void Survey::subtract(int slots) {
    if (idle_.empty()) return;
    int& largest = *std::ranges::max_element(idle_);
    largest = std::max(largest - slots, 0);
}

}  // namespace ductile::core
