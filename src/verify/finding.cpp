#include "verify/finding.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace ductile::verify {
namespace {

using snapshot::RankStatus;

constexpr const char* wrong_memory =
    "a tracked object was freed or reallocated, or the program's decomposition differs from Ductile's. Take each "
    "rank's share from Ductile and track the new object, or use save and load for arrays that the program owns.";

std::string spell_whereabouts(const Run& run) {
    if (run.crossings > 0 && static_cast<size_t>(run.ranks.front().epoch) < run.crossings) return "";
    if (run.ranks.front().state == RankStatus::State::finished) return " after its last step";
    if (run.plan.script.polling_rank) return "";
    const Step start =
        run.crossings == 0 ? 0 : run.plan.script.crossings[run.crossings - 1] - (run.plan.script.repeats_step ? 1 : 0);
    if (run.steps() > start && run.has_begun()) return " in step " + std::to_string(run.steps());
    return run.crossings == 0 ? " before its first step" : " before its next step";
}

}  // namespace

std::string spell_step(Step step) { return step == snapshot::at_end ? "at the end" : fmt::format("at step {}", step); }

Step crossing_before(const Run& run, Step step) {
    const std::vector<Step>& planned = run.plan.script.crossings;
    Step last = planned.front();
    for (size_t at = 0; at < run.crossings; ++at) {
        if (planned[at] < step || (planned[at] == step && run.plan.script.repeats_step)) last = planned[at];
    }
    return last;
}

std::string spell_crossing(const Run& run, Step step) {
    const Plan& plan = run.plan;
    const char* const what = plan.route == Route::handover   ? "a handover"
                             : plan.route == Route::snapshot ? "a restart from a snapshot"
                             : plan.resizes()                ? "a resize in place"
                                                             : "a crossing in place";
    const std::string sizes =
        plan.resizes() ? fmt::format(" from {} to {}", spell_sizes(plan.before), spell_sizes(plan.after)) : "";
    return fmt::format("{}{} {}", what, sizes,
                       plan.script.polling_rank ? "in ductile_sync" : spell_step(crossing_before(run, step)));
}

std::string quote_names(std::vector<std::string> names) {
    for (std::string& name : names) name = fmt::format("\"{}\"", name);
    return name_some(std::move(names));
}

bool is_about_memory(const std::string& error) {
    return contains(error, "must hold") || contains(error, "share is") || contains(error, "memory has been freed");
}

bool has_overrun(const Run& run) {
    constexpr std::array signs{"corrupt",        "malloc(",    "free(",    "upper bound",
                               "bound mismatch", "IndexError", "broadcast"};
    const std::string words = join(run.last_words, "\n");
    return std::ranges::any_of(signs, [&words](const char* sign) { return contains(words, sign); });
}

Finding explain_end(const Run& run) {
    if (run.end == Run::End::refused) {
        return {spell_crossing(run, snapshot::at_end) + " was not possible",
                {run.cause},
                is_about_memory(run.cause) ? wrong_memory : ""};
    }
    const std::string when = run.crossings > 0 ? ", after " + spell_crossing(run, snapshot::at_end)
                                               : fmt::format(" on {}, undisturbed", spell_sizes(run.plan.before));
    Finding finding{
        fmt::format("the program {}{}{}", run.end == Run::End::hung ? "hangs" : "fails", spell_whereabouts(run), when)};
    finding.details.push_back(
        run.end == Run::End::hung ? "no rank has got on for " + run.cause + "; --timeout allows more" : run.cause);
    for (const std::string& line : run.last_words) finding.details.push_back("> " + line);
    const auto is_sampling = [](const RankStatus& rank) { return rank.state == RankStatus::State::sampling; };
    if (run.end == Run::End::failed && std::ranges::any_of(run.ranks, is_sampling) &&
        (run.has_begun() || run.steps() == 0)) {
        finding.cause =
            "this happened while its data was read. A tracked object was freed or reallocated; the program has written "
            "past one, as its decomposition differs from Ductile's; or its save hook or a `pack` callback is wrong.";
    } else if (run.end == Run::End::failed &&
               (is_about_memory(run.cause) || (run.crossings == 0 && has_overrun(run)))) {
        finding.cause = wrong_memory;
    } else if (run.end == Run::End::hung && static_cast<size_t>(run.ranks.front().epoch) < run.crossings) {
        finding.cause =
            "a rank does not get from its loop to ductile_next_epoch, or a new process does not from `main`.";
    }
    return finding;
}

std::optional<Finding> find_unequal_calls(const Run& run) {
    const auto [least, most] = std::ranges::minmax_element(run.ranks, {}, &RankStatus::step);
    // A rank that hangs leaves others a step ahead.
    if (most->step - least->step <= (run.end == Run::End::hung && least->step > 0 ? 1 : 0)) return std::nullopt;
    return Finding{
        fmt::format("the ranks make unequal numbers of calls on {}", spell_sizes(run.plan.before)),
        {fmt::format("rank {} has called ductile_should_resize {}, and rank {} {}", most - run.ranks.begin(),
                     counted(static_cast<long long>(most->step), "time"), least - run.ranks.begin(),
                     counted(static_cast<long long>(least->step), "time"))},
        "the call is in a loop or a condition that depends on the rank. All must call it equally often, or use "
        "ductile_resize_pending and ductile_sync."};
}

Finding explain_bad_data(const Run& run, Step step, const std::string& error) {
    const bool has_crossed = run.crossings > 0 && step >= run.plan.script.crossings.front();
    return {fmt::format("the data could not cross {}, {}", spell_step(step),
                        has_crossed ? "after " + spell_crossing(run, step) : "on " + spell_sizes(run.plan.before)),
            {error},
            is_about_memory(error) ? wrong_memory : ""};
}

}  // namespace ductile::verify
