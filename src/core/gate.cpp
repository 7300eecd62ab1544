#include "core/gate.hpp"

#include <algorithm>
#include <utility>

namespace ductile::core {

uint64_t Gate::hold(int round, std::map<MemberId, link::Page*> pages) {
    phase_ = Phase::held;
    round_ = round;
    has_reported_arrival_ = false;
    pages_ = std::move(pages);
    set_limits(0);
    uint64_t highest = 0;
    for (const auto& [member, page] : pages_) highest = std::max(highest, page->calls.load());
    return highest;
}

Gate::Answers Gate::limit(int round, uint64_t calls) {
    if (round != round_ || phase_ != Phase::held) return {};
    phase_ = Phase::limited;
    limit_ = calls;
    set_limits(calls);
    return answer_waiting();
}

Gate::Answers Gate::commit(int round) {
    if (round != round_ || phase_ != Phase::limited) return {};
    phase_ = Phase::committed;
    return answer_waiting();
}

Gate::Answers Gate::release(int round) { return is_undecided(round) ? lift(round) : Answers(); }

Gate::Answers Gate::lift(int round) {
    if (round != round_) return {};
    phase_ = Phase::open;
    set_limits(link::Page::open);
    pages_.clear();
    return answer_waiting();
}

Gate::Answers Gate::arrive(MemberId member, uint64_t call) {
    waiting_[member] = call;
    return answer_waiting();
}

void Gate::forget(MemberId member) {
    pages_.erase(member);
    waiting_.erase(member);
}

bool Gate::is_undecided(int round) const {
    return round == round_ && (phase_ == Phase::held || phase_ == Phase::limited);
}

void Gate::set_limits(uint64_t calls) {
    for (const auto& [member, page] : pages_) page->limit.store(calls);
}

Gate::Answers Gate::answer_waiting() {
    Answers answers;
    for (const auto& [member, call] : std::exchange(waiting_, {})) {
        // A member that is not held has crossed already, and asks from within the next epoch.
        if (!pages_.contains(member) || (phase_ != Phase::held && call <= limit_)) {
            answers.pass.push_back(member);
        } else if (phase_ == Phase::committed) {
            answers.cross.push_back(member);
            pages_.erase(member);
        } else {
            waiting_[member] = call;
            if (phase_ == Phase::limited && !std::exchange(has_reported_arrival_, true)) answers.arrived = true;
        }
    }
    return answers;
}

}  // namespace ductile::core
