#include "link/gate.hpp"

#include <algorithm>
#include <utility>

#include "link/messages.hpp"

namespace ductile::link {

uint64_t Gate::hold(Round round, std::map<MemberId, Page*> pages) {
    phase_ = Phase::held;
    round_ = round;
    reported_.reset();
    obstacle_.clear();
    pages_ = std::move(pages);
    set_limits(0);
    uint64_t highest = 0;
    for (const auto& [member, page] : pages_) highest = std::max(highest, page->calls.load());
    return highest;
}

Gate::Answers Gate::limit(Round round, uint64_t calls) {
    if (round != round_ || phase_ != Phase::held) return {};
    phase_ = Phase::limited;
    limit_ = calls;
    set_limits(calls);
    Answers answers;
    bool is_in_sync = false;
    for (const auto& [member, call] : std::exchange(waiting_, {})) {
        if (call <= limit_) {
            answers.pass.push_back(member);
        } else {
            waiting_[member] = call;
            is_in_sync = is_in_sync || call == Arrive::in_sync;
        }
    }
    answers.arrived = note_arrival(is_in_sync);
    return answers;
}

Gate::Answers Gate::vet(Round round) {
    if (round != round_ || phase_ != Phase::limited) return {};
    phase_ = Phase::vetting;
    Answers answers{.vetted = verdict()};
    for (const auto& [member, call] : std::exchange(waiting_, {})) answers.vet.push_back(member);
    return answers;
}

Gate::Answers Gate::commit(Round round) {
    if (round != round_ || phase_ != Phase::vetting) return {};
    phase_ = Phase::committed;
    Answers answers{.cross = {vetted_.begin(), vetted_.end()}};
    vetted_.clear();
    pages_.clear();
    return answers;
}

Gate::Answers Gate::release(Round round) {
    if (!is_undecided(round)) return {};
    phase_ = Phase::open;
    set_limits(Page::open);
    pages_.clear();
    Answers answers{.pass = {vetted_.begin(), vetted_.end()}};
    vetted_.clear();
    for (const auto& [member, call] : std::exchange(waiting_, {})) answers.pass.push_back(member);
    return answers;
}

Gate::Answers Gate::arrive(MemberId member, uint64_t call) {
    // It may have read its limit during the hold, or in a round that is over.
    if (!pages_.contains(member) || (phase_ != Phase::held && call <= limit_)) return {.pass = {member}};
    waiting_[member] = call;
    return {.arrived = note_arrival(call == Arrive::in_sync)};
}

Gate::Answers Gate::vetted(MemberId member, Round round, const std::string& obstacle) {
    if (!is_undecided(round) || !pages_.contains(member)) return {.pass = {member}};
    vetted_.insert(member);
    if (obstacle_.empty()) obstacle_ = obstacle;
    return {.vetted = verdict()};
}

void Gate::forget(MemberId member) {
    pages_.erase(member);
    waiting_.erase(member);
    vetted_.erase(member);
}

bool Gate::is_undecided(Round round) const {
    return round == round_ && phase_ != Phase::open && phase_ != Phase::committed;
}

void Gate::set_limits(uint64_t calls) {
    for (const auto& [member, page] : pages_) page->limit.store(calls);
}

std::optional<Arrival> Gate::note_arrival(bool is_in_sync) {
    if (phase_ != Phase::limited || waiting_.empty()) return std::nullopt;
    const Arrival on_node = waiting_.size() == pages_.size() ? Arrival::node : Arrival::first;
    const Arrival extent = is_in_sync ? Arrival::job : on_node;
    return std::exchange(reported_, extent) == extent ? std::nullopt : reported_;
}

std::optional<std::string> Gate::verdict() const {
    const bool is_complete = phase_ == Phase::vetting && !pages_.empty() && vetted_.size() == pages_.size();
    return is_complete ? std::optional(obstacle_) : std::nullopt;
}

}  // namespace ductile::link
