#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/child.hpp"
#include "verify/repeated_input.hpp"
#include "verify/request.hpp"
#include "verify/run.hpp"
#include "verify/scratch.hpp"

namespace ductile::verify {

/// Thrown once the job has ended.
struct Interrupted {
    int signal = 0;
};

/// Runs the program as a user would: with `ductile run`, and `tune`, `resize` or `suspend` for each crossing.
class Runner {
public:
    /// `advise` is called at most once, if the first run looks as if it might never end.
    Runner(const Request& request, Say advise);
    Runner(const Runner&) = delete;
    Runner& operator=(const Runner&) = delete;
    ~Runner();

    /// Throws Interrupted after SIGINT, SIGTERM or SIGHUP.
    Run run(const Plan& plan);
    const Scratch& scratch() const { return scratch_; }

private:
    void prepare(Run& run);
    void launch(const Run& run, bool resumes);
    void follow(Run& run);
    /// False if the run ends with it.
    bool cross(Run& run);
    std::vector<std::string> crossing_command(const Run& run) const;
    Duration usual_patience() const;
    Duration patience(const Run& run, Duration gap) const;
    void advise(const Run& run, Duration elapsed);
    void end_job();
    void pass_time();

    const Request& request_;
    Say advise_;
    io::EventLoop loop_;
    int interruption_ = 0;
    std::vector<io::Watch> signals_;
    Scratch scratch_;
    RepeatedInput input_;
    std::string name_;  ///< Of the job.
    std::optional<io::Child> job_;
    io::ExitStatus exit_;
    /// The longest time without progress in the runs that have ended well.
    std::optional<Duration> longest_gap_;
};

}  // namespace ductile::verify
