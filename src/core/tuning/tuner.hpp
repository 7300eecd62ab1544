#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "core/job/job.hpp"
#include "protocol/command_messages.hpp"

namespace ductile::core {

/// The tune requests of a pool; one at a time for each job.
class Tuner {
public:
    struct Request {
        std::optional<LinkId> waiter;
        bool searches = false;
        Duration window{};
        std::deque<std::pair<std::string, std::string>> candidates;
        Tuning target;
        Time deadline{};
        std::optional<StepsCounted> first_count;
        std::optional<double> rate;
        Seats measured_seats;
        Tuning best;
        double best_rate = 0;
        double first_rate = 0;
    };

    using State = std::map<JobId, Request>;

    Tuner(Context& context, Jobs& jobs, State& state) : context_(context), jobs_(jobs), requests_(state) {}

    /// Throws InputError for bad settings, and Error while the job is being tuned.
    void request(Job& job, const Tune& tune, std::optional<LinkId> waiter);
    /// Looks at what a job's agent says. True if that concerns nobody else.
    bool overhear(Job& job, const Packet& packet);
    /// Must run before jobs that have ended are erased.
    void review();

private:
    Context& context_;
    Jobs& jobs_;
    State& requests_;
};

}  // namespace ductile::core
