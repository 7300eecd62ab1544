#pragma once

#include <deque>
#include <functional>
#include <string>

#include "io/relay_messages.hpp"
#include "model/ids.hpp"

namespace ductile::agent {

/// Holds the answers of a subtree until it has all of a topic, and passes them on merged. Each node's packets keep
/// their order. To pass any on sooner is never wrong, and only makes more work further up.
class Gatherer {
public:
    using PassOn = std::function<void(io::Up)>;

    explicit Gatherer(PassOn pass_on) : pass_on_(std::move(pass_on)) {}

    /// Throws Error for a garbled answer.
    void add(io::Up up, const NodeSet& subtree);
    void flush() { pass_on(held_.size()); }
    /// Rises with each answer that has to wait, and is 0 while none does.
    uint64_t waiting() const { return held_.empty() ? 0 : arrivals_; }

private:
    struct Answer {
        std::string topic;
        io::Up up;
        bool is_alone = false;
    };
    struct Topic {
        std::string name;
        NodeSet heard;
    };

    /// How many of the held answers it takes to include the last that is `so`.
    size_t count_through(const std::function<bool(const Answer&)>& is_so) const;
    void hold(Answer answer, size_t earliest);
    /// Whether that was the last of its topic.
    bool note(const Answer& answer, const NodeSet& subtree);
    void pass_on(size_t count);

    PassOn pass_on_;
    uint64_t arrivals_ = 0;
    std::deque<Answer> held_;
    std::deque<Topic> topics_;  ///< They outlast a flush, so that the last straggler need not wait.
};

}  // namespace ductile::agent
