#include "agent/tree/gatherer.hpp"

#include <algorithm>

#include "protocol/merging.hpp"

namespace ductile::agent {
namespace {

/// A round that is dropped leaves its topics open.
constexpr size_t most_topics = 64;

}  // namespace

void Gatherer::add(io::Up up, const NodeSet& subtree) {
    const size_t before = count_through([&](const Answer& held) { return !(held.up.senders & up.senders).empty(); });
    if (up.among.empty()) {
        pass_on(before);
        return pass_on_(std::move(up));
    }
    const Packet packet = up.packet.open();
    const std::string topic = topic_of(packet);
    Answer answer{topic, std::move(up), !is_mergeable(packet)};
    const bool is_last = note(answer, subtree);
    ++arrivals_;
    hold(std::move(answer), before);
    if (is_last) pass_on(count_through([&](const Answer& held) { return held.topic == topic; }));
}

size_t Gatherer::count_through(const std::function<bool(const Answer&)>& is_so) const {
    return static_cast<size_t>(held_.rend() - std::find_if(held_.rbegin(), held_.rend(), is_so));
}

void Gatherer::hold(Answer answer, size_t earliest) {
    for (size_t at = earliest; at < held_.size() && !answer.is_alone; ++at) {
        if (held_[at].is_alone || held_[at].topic != answer.topic) continue;
        io::Up& held = held_[at].up;
        held.senders |= answer.up.senders;
        held.packet = merge_answers(held.packet.open(), answer.up.packet.open());
        return;
    }
    held_.push_back(std::move(answer));
}

bool Gatherer::note(const Answer& answer, const NodeSet& subtree) {
    auto topic = std::ranges::find(topics_, answer.topic, &Topic::name);
    if (topic == topics_.end()) {
        if (topics_.size() == most_topics) topics_.pop_front();
        topic = topics_.insert(topics_.end(), {answer.topic});
    }
    topic->heard |= answer.up.senders;
    if (!((answer.up.among & subtree) - topic->heard).empty()) return false;
    topics_.erase(topic);
    return true;
}

void Gatherer::pass_on(size_t count) {
    for (; count > 0; --count) {
        pass_on_(std::move(held_.front().up));
        held_.pop_front();
    }
}

}  // namespace ductile::agent
