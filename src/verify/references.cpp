#include "verify/references.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/error.hpp"
#include "base/text.hpp"
#include "verify/causes.hpp"

namespace ductile::verify {
namespace {

using snapshot::RankStatus;

/// One after an odd number of steps and one after an even number, for programs that swap two arrays.
std::vector<Step> crossing_steps(Step steps) {
    const Step first = std::min(std::max<Step>(2, steps / 6 * 2), steps);
    const Step second = steps / 3 * 2 + 1;
    return first < second && second < steps ? std::vector{first, second} : std::vector{first};
}

std::deque<Sizes> sizes_to_try(const Request& request) {
    const std::vector<Sizes> sizes = choose_sizes(request.groups, request.tile);
    return {sizes.begin(), sizes.end()};
}

bool has_had_no_epoch(const Run& run) {
    return std::ranges::all_of(run.ranks,
                               [](const RankStatus& rank) { return rank.state == RankStatus::State::absent; });
}

/// Many programs run only at some sizes, and say so as they start.
bool refuses_size(const Run& run) {
    return run.end == Run::End::failed && !run.has_begun() && run.status != 128 + SIGSEGV &&
           !contains(run.cause, "ductile_track") && !is_about_memory(run.cause) && !has_overrun(run);
}

}  // namespace

std::optional<int> polling_rank_of(const Run& run) {
    const auto rank = std::ranges::find_if(run.ranks, [](const RankStatus& status) { return status.polls > 0; });
    return run.steps() > 0 || rank == run.ranks.end() ? std::nullopt : std::optional<int>(rank - run.ranks.begin());
}

References::References(const Request& request, Runner& runner)
    : request_(request),
      runner_(runner),
      untried_(sizes_to_try(request)),
      counted_(count_steps()),
      twin_(sample(true)),
      run_(sample(false)),
      baseline_(request, run_, twin_),
      outputs_(request, run_, {&twin_, &counted_}) {
    if (baseline_.is_mostly_noise()) {
        throw Finding{"two undisturbed runs give different data, so there is nothing to compare a crossing with",
                      baseline_.notes(),
                      "a random seed, the clock or memory that is not initialised goes into the results. Fix those for "
                      "this test, or leave out what does not matter with --ignore."};
    }
    if (baseline_.compared().empty() && outputs_.compared().empty()) {
        throw Finding{"the program tracks and saves nothing that could be compared", baseline_.notes(),
                      "its port is not complete. Track or save all that one step leaves for the next."};
    }
    // A result would tell whether such arrays are simply constant.
    const bool has_printed = run_.end == Run::End::finished && run_.other_files.empty() && outputs_.prints_a_result();
    const std::vector<std::string> still = baseline_.still_beside_counters();
    if (!still.empty() && !has_printed && outputs_.compared().empty()) {
        throw Finding{quote_names(still) + " never changed, and nothing else but counters",
                      {},
                      "the program has reallocated its arrays, and computes on memory that is not tracked or saved. If "
                      "they are constant, name a result with --compare."};
    }
}

Run References::count_steps() {
    const Sizes sizes = untried_.front();
    untried_.pop_front();
    Run run = runner_.run({.before = sizes, .after = sizes, .script = {.stop = request_.steps}});
    if (run.status == 127 && contains(run.cause, "could not be started")) throw InputError(run.cause);
    if (run.end != Run::End::failed && has_had_no_epoch(run)) {
        throw Finding{run.end == Run::End::hung ? "the program has not called ductile_next_epoch within " + run.cause
                                                : "the program never calls ductile_next_epoch",
                      {},
                      fmt::format("it is a plain MPI program, which has yet to be ported to libductile.{}",
                                  run.end == Run::End::hung ? " If it only starts slowly, pass --timeout." : "")};
    }
    if (refuses_size(run) && !untried_.empty() && request_.groups.front().sizes.count() > 1) {
        // Where it fails at every size, the first failure is the one to show.
        note_refusal(run);
        for (; !untried_.empty(); untried_.pop_front()) {
            Run next = runner_.run({.before = untried_.front(), .after = untried_.front(), .script = run.plan.script});
            if (refuses_size(next)) {
                note_refusal(next);
                continue;
            }
            untried_.pop_front();
            run = std::move(next);
            break;
        }
    }
    run = require_sound(std::move(run));
    if (run.steps() > 0 || polling_rank_of(run)) return run;
    throw Finding{"the program never calls ductile_should_resize, ductile_sync or ductile_resize_pending",
                  {},
                  "it has no point at which it could cross, or these arguments give it no step to make."};
}

Run References::sample(bool loses_time) {
    Plan plan = counted_.plan;
    const Step steps = counted_.steps();
    plan.script.polling_rank = polling_rank_of(counted_);
    if (loses_time) plan.script.pause = plan.script.polling_rank ? 1 : crossing_steps(steps).front();
    std::set<Step> samples{snapshot::at_end};
    if (!plan.script.polling_rank) {
        samples = {1, steps};
        for (const Step step : crossing_steps(steps)) samples.insert({step, std::min(step + 1, steps)});
    }
    plan.script.samples = {samples.begin(), samples.end()};
    Run run = require_sound(runner_.run(plan));
    if (run.steps() == steps) return run;
    throw Finding{
        fmt::format("one undisturbed run has made {} steps, and another {}", steps, run.steps()),
        {},
        fmt::format("the clock or chance decides when it ends, or its save hook changes its state. --steps {} "
                    "ends all runs alike.",
                    std::max<Step>(std::min(steps, run.steps()) / 2, 1))};
}

Run References::require_sound(Run run) const {
    if (run.end != Run::End::failed) {
        if (auto finding = find_unequal_calls(run)) throw *std::move(finding);
    }
    for (const Step step : run.plan.script.samples) require_fit(Sample(run.folder, step), run, step);
    if (run.is_sound()) return run;
    Finding finding = explain_end(run);
    if (const std::vector<std::string>& left_out = runner_.scratch().left_out();
        finding.cause.empty() && !run.has_begun()) {
        finding.cause =
            fmt::format("it does not work with these arguments, or lacks an input in the copy of its folder. {}",
                        left_out.empty()
                            ? "--copy PATH adds one from elsewhere."
                            : "These were too large to copy unasked, and --copy PATH adds one: " + name_some(left_out));
    }
    throw std::move(finding);
}

std::vector<Step> References::crossings(const Run& run) const {
    const std::optional<int> rank = polling_rank_of(run);
    if (rank) return {run.ranks.at(*rank).polls / 3 + 1};
    return crossing_steps(run_.steps());
}

const Run* References::other(size_t number) {
    for (; others_.size() <= number && !untried_.empty(); untried_.pop_front()) try_sizes(untried_.front());
    return number < others_.size() ? &others_[number] : nullptr;
}

void References::try_sizes(const Sizes& sizes) {
    Plan plan = run_.plan;
    plan.before = plan.after = sizes;
    // It may never converge at this size.
    if (run_.end == Run::End::finished) plan.script.stop = 10 * run_.steps() + 10;
    Run run = runner_.run(plan);
    if (refuses_size(run)) return note_refusal(run);
    if (run.end == Run::End::failed && !run.has_begun()) {
        Finding finding = explain_end(run);
        finding.cause = other_decomposition;
        throw std::move(finding);
    }
    others_.push_back(require_sound(std::move(run)));
    baseline_.check_copies_in(others_.back());
    for (const Step step : plan.script.samples) {
        const Sample expected(run_.folder, step);
        const Sample actual(others_.back().folder, step);
        for (const std::string& name : baseline_.compared()) {
            if (!expected.has(name) || !actual.has(name)) continue;
            const auto difference =
                compare(expected.array(name), actual.array(name), baseline_.noise_of(name), request_.tolerance);
            if (!difference || !difference->is_permutation) continue;
            throw Finding{fmt::format("\"{}\" has the same values in other places on {} than on {}, {} and undisturbed",
                                      name, spell_sizes(sizes), spell_sizes(run_.plan.before), spell_step(step)),
                          {difference->detail},
                          other_decomposition};
        }
    }
}

void References::note_refusal(const Run& run) {
    notes_.insert(
        fmt::format("not checked on {}, where the program does not start ({}); keep jobs off that size with --allow",
                    spell_sizes(run.plan.before), run.cause));
}

std::set<std::string> References::notes() const {
    std::set<std::string> notes = notes_;
    for (const std::string& note : baseline_.notes()) notes.insert(note);
    notes.insert(outputs_.notes().begin(), outputs_.notes().end());
    return notes;
}

}  // namespace ductile::verify
