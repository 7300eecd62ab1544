#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "core/job.hpp"
#include "model/command_messages.hpp"

namespace ductile::core {

/// One `ductile tune`. Each change of settings is a resize to the same size. A search changes one setting at a time,
/// measures the job's steps per second, and goes on from the fastest so far.
class TuneRequest {
public:
    /// Throws InputError.
    TuneRequest(Context& context, Job& job, const Tune& tune, std::optional<LinkId> waiter);

    void receive(const StepsCounted& counted);
    /// True when it is done.
    bool review();
    void finish(int status, const std::string& message);

private:
    void aim_at(Tuning tuning);
    bool apply();
    bool measure();
    bool try_next();
    void say(const std::string& text);

    Context& context_;
    Job& job_;
    std::optional<LinkId> waiter_;
    bool searches_;
    Duration window_;
    std::deque<std::pair<std::string, std::string>> candidates_;

    Tuning target_;
    Time deadline_{};
    std::optional<StepsCounted> first_count_;
    std::optional<double> rate_;

    Seats measured_seats_;
    Tuning best_;
    double best_rate_ = 0;
    double first_rate_ = 0;
};

/// The tune requests of a pool; one at a time for each job.
class Tuner {
public:
    explicit Tuner(Context& context) : context_(context) {}

    /// Throws InputError for bad settings, and Error while the job is being tuned.
    void request(Job& job, const Tune& tune, std::optional<LinkId> waiter);
    /// Looks at what a job's agent says. True if that concerns nobody else.
    bool overhear(Job& job, const Packet& packet);
    /// Must run before jobs that have ended are erased.
    void review();

private:
    Context& context_;
    std::map<JobId, TuneRequest> requests_;

    DUCTILE_KEEPS(requests_)
};

}  // namespace ductile::core
