#include "verify/verification.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "verify/causes.hpp"
#include "verify/judge.hpp"
#include "verify/references.hpp"

namespace ductile::verify {
namespace {

/// The runs that cross. It throws a Finding at the first that goes wrong.
class Crossings {
public:
    Crossings(const Request& request, Runner& runner, References& references, Say say)
        : request_(request), runner_(runner), references_(references), say_(std::move(say)) {}

    void try_all() {
        const Run& first = references_.first();
        const Route in_place = request_.tries_in_place ? Route::in_place : Route::handover;
        if (request_.tries_in_place) check(Route::in_place, first, first);
        check(Route::handover, first, first);
        check(Route::snapshot, first, first);
        const Run* const second = references_.other(0);
        if (second == nullptr) {
            notes_.emplace("not checked at another size, since the options or the program allow none");
            return;
        }
        check(in_place, first, *second);
        check(Route::handover, *second, first);
        const Run& third = references_.other(1) != nullptr ? *references_.other(1) : *second;
        check(in_place, third, first);
        check(Route::snapshot, first, third);
    }

    const std::set<std::string>& notes() const { return notes_; }

private:
    /// Starts as `from` did, and goes on at the sizes of `to`.
    Run cross(Route route, const Run& from, const Run& to) {
        Plan plan{route, from.plan.before, to.plan.before, from.plan.script};
        snapshot::Script& script = plan.script;
        script.repeats_step = repeats_step_.value_or(true);
        script.polling_rank = polling_rank_of(from);
        script.crossings = references_.crossings(from);
        if (plan.resizes() || route == Route::snapshot) script.crossings.resize(1);
        if (!script.polling_rank) {
            if (!script.repeats_step && script.crossings.back() == from.steps() && from.steps() > 1)
                --script.crossings.back();
            std::erase_if(script.samples, [&](Step step) { return step < script.crossings.front(); });
            // A program that has lost count may never end.
            if (from.end == Run::End::finished) script.stop = 2 * std::max(from.steps(), to.steps()) + 10;
        }
        Run run = runner_.run(plan);
        // How often a master looks depends on timing, so it may have done its work before it gets that far.
        while (script.polling_rank && script.crossings.front() > 1 && has_finished_first(run)) {
            script.crossings.front() = std::max<Step>(script.crossings.front() / 10, 1);
            run = runner_.run(plan);
        }
        return run;
    }

    Judge judge_of(const Run& run, const Run& from, const Run& to) {
        return {request_, references_.baseline(), from, run,
                [this, &from, &to] { return &from != &to ? &to : references_.other(0); }};
    }

    void check(Route route, const Run& from, const Run& to) {
        Run run = cross(route, from, to);
        // Where a loop asks at its end, the first call of an epoch comes a step later than the last of the one before.
        if (!repeats_step_ && !run.plan.script.polling_rank) {
            repeats_step_ = !has_ended_at_crossing(run, from) && !judge_of(run, from, to).is_a_step_ahead();
            if (!*repeats_step_) run = cross(route, from, to);
        }
        notes_.insert(run.warnings.begin(), run.warnings.end());
        Judge judge = judge_of(run, from, to);
        const Evidence evidence{references_.baseline(), from,
                                &from == &references_.first() ? &references_.twin() : nullptr, run};
        check_data(judge, evidence);
        check_end(judge, evidence);
        check_outputs(judge, evidence, &from != &to ? &to : nullptr);
        notes_.insert(judge.notes().begin(), judge.notes().end());
        if (route == Route::handover) note_lost_variables(evidence);
        report(run, judge);
        if (!request_.keeps_scratch) std::filesystem::remove_all(run.folder);
    }

    void check_data(Judge& judge, const Evidence& evidence) {
        const std::optional<Mismatch> found = judge.first_mismatch();
        if (!found) return;
        const std::string cause = evidence.cause_of(*found, judge);
        const Mismatch mismatch = narrow_down(*found, evidence);
        Finding finding{fmt::format("\"{}\" differs {}, after {}", mismatch.name, spell_step(mismatch.step),
                                    spell_crossing(evidence.run, mismatch.step)),
                        {mismatch.difference.detail},
                        cause};
        if (!mismatch.other_names.empty())
            finding.details.push_back("also different: " + quote_names(mismatch.other_names));
        if (has_gap(mismatch))
            finding.details.push_back(fmt::format("it was last seen equal at step {}", mismatch.last_equal));
        if (!evidence.run.is_sound()) finding.details.push_back("later, " + explain_end(evidence.run).headline);
        throw finding;
    }

    static bool has_finished_first(const Run& run) {
        if (run.crossings == 0) return run.is_sound();
        return run.end == Run::End::refused && run.ranks.front().epoch == 0 &&
               run.ranks.front().state == snapshot::RankStatus::State::finished;
    }

    static bool has_ended_at_crossing(const Run& run, const Run& from) {
        return run.end == Run::End::finished && run.plan.script.crossings.back() == from.steps() &&
               run.steps() < from.steps();
    }

    static bool has_gap(const Mismatch& mismatch) {
        return mismatch.last_equal > 0 && mismatch.step > mismatch.last_equal + 1;
    }

    /// Repeats both runs with samples in the gap, until the first step that differs is known.
    Mismatch narrow_down(Mismatch mismatch, const Evidence& evidence) {
        constexpr size_t most_bytes = size_t{1} << 30;
        const Step count = std::clamp<Step>(most_bytes / std::max<size_t>(references_.baseline().bytes(), 1), 3, 64);
        while (has_gap(mismatch)) {
            Plan undisturbed = evidence.reference.plan;
            Plan disturbed = evidence.run.plan;
            std::set<Step> samples{disturbed.script.crossings.front()};
            for (Step at = 0; at <= count; ++at)
                samples.insert(mismatch.last_equal + (mismatch.step - mismatch.last_equal) * at / count);
            undisturbed.script.samples = disturbed.script.samples = {samples.begin(), samples.end()};
            undisturbed.script.stop = disturbed.script.stop = mismatch.step;
            const Run reference = runner_.run(undisturbed);
            const Run run = runner_.run(disturbed);
            const auto closer =
                Judge(request_, references_.baseline(), reference, run, [] { return nullptr; }).first_mismatch();
            for (const Run* done : {&reference, &run}) std::filesystem::remove_all(done->folder);
            if (!closer || closer->last_equal < mismatch.last_equal ||
                closer->step - closer->last_equal >= mismatch.step - mismatch.last_equal) {
                break;
            }
            mismatch = *closer;
        }
        return mismatch;
    }

    static void check_end(const Judge& judge, const Evidence& evidence) {
        const Run& run = evidence.run;
        if (run.end == Run::End::finished) {
            if (auto finding = find_unequal_calls(run)) throw *std::move(finding);
        }
        if (!run.is_sound()) {
            Finding finding = explain_end(run);
            // Ductile's own errors have their cause in them.
            const bool is_explained = run.end == Run::End::refused || contains(run.cause, "ductile_") ||
                                      contains(run.cause, "epoch") || contains(run.cause, "\"");
            if (finding.cause.empty() && !is_explained && run.crossings > 0)
                finding.cause = evidence.cause_after_crossing(snapshot::at_end);
            throw finding;
        }
        if (run.crossings == 0) throw Finding{"the program has ended before its crossing, " + run.plan.describe()};
        const Step expected = evidence.reference.steps();
        if (run.plan.script.polling_rank || run.steps() == expected || !judge.is_stable()) return;
        throw Finding{
            fmt::format("the program makes {}{} steps in place of {}, after {}",
                        run.end == Run::End::stopped ? "over " : "", run.steps(), expected, spell_crossing(run, 0)),
            {},
            "the loop variable, or whatever else ends the loop, does not survive: " + evidence.cause_after_crossing(0)};
    }

    void check_outputs(const Judge& judge, const Evidence& evidence, const Run* to) {
        const Run& run = evidence.run;
        if (!judge.is_stable() || &evidence.reference != &references_.first()) return;
        Outputs& outputs = references_.outputs();

        const auto mismatch = judge.is_exact()
                                  ? outputs.compare_exactly(run)
                                  : outputs.compare_roughly(run, to != nullptr ? to : references_.other(0));
        if (!mismatch) return;
        throw Finding{fmt::format("{} differs after {}", mismatch->subject, spell_crossing(run, 0)),
                      {mismatch->detail, "the tracked and saved data is equal"},
                      evidence.cause_after_crossing(0)};
    }

    /// They may matter in a longer run, or to a file that is not compared.
    void note_lost_variables(const Evidence& evidence) {
        const std::vector<std::string> lost = evidence.changed_variables(snapshot::at_end, true);
        if (!lost.empty()) notes_.insert("lost in a handover, though no result showed it: " + name_some(lost));
    }

    void report(const Run& run, const Judge& judge) {
        std::vector<std::string> steps;
        for (const Step step : run.plan.script.crossings) steps.push_back(std::to_string(step));
        const std::string where = run.plan.script.polling_rank
                                      ? "in ductile_sync"
                                      : fmt::format("at step{} {}", steps.size() > 1 ? "s" : "", join(steps, " and "));
        const bool has_compared =
            judge.samples_compared() > 0 || (judge.is_stable() && !references_.outputs().compared().empty());
        if (!has_compared && !run.plan.resizes()) {
            throw Finding{"nothing could be compared after " + spell_crossing(run, 0),
                          {notes_.begin(), notes_.end()},
                          "the program ends too soon after it, or its results depend on timing. Give it more steps, or "
                          "name a result with --compare."};
        }
        say_(fmt::format("{}, {}: {}", run.plan.describe(), where,
                         !has_compared      ? "ran, but could not be compared"
                         : judge.is_exact() ? "equal bit for bit"
                                            : "within the tolerance"));
    }

    const Request& request_;
    Runner& runner_;
    References& references_;
    Say say_;
    std::optional<bool> repeats_step_;  ///< Known after the first crossing.
    std::set<std::string> notes_;
};

void run_all(const Request& request, Runner& runner, const Say& say) {
    References references(request, runner);
    const Run& first = references.first();
    std::vector<std::string> subjects = references.baseline().compared();
    for (std::string& name : subjects) name = fmt::format("\"{}\"", name);
    for (const std::string& file : references.outputs().compared()) subjects.push_back("the file " + file);
    say(fmt::format("{}: {}; comparing {}", first.plan.describe(),
                    first.steps() > 0 ? counted(static_cast<long long>(first.steps()), "step") : "not in lock step",
                    name_some(subjects)));

    Crossings crossings(request, runner, references, say);
    crossings.try_all();
    std::set<std::string> notes = references.notes();
    notes.insert(crossings.notes().begin(), crossings.notes().end());
    if (first.end == Run::End::stopped)
        notes.insert(fmt::format("not checked: all that the program does after step {}", first.steps()));
    if (first.steps() == 0)
        notes.emplace("without steps, only the end of each whole run was compared, and no data of a save hook");
    if (!first.other_files.empty())
        notes.insert("written, but not named by --compare: " + name_some(first.other_files));
    if (!request.tries_in_place) notes.emplace("not checked in place, because of --mode handover");
    if (const auto& left_out = runner.scratch().left_out(); !left_out.empty()) {
        notes.insert("left out of the copy of the folder, unless --copy names them: " + name_some(left_out));
    }
    for (const std::string& note : notes) say("note: " + note);
}

}  // namespace

bool verify(const Request& request, const Say& say) {
    Runner runner(request, say);
    if (request.keeps_scratch) say("the runs are kept in " + runner.scratch().path());
    try {
        run_all(request, runner, say);
    } catch (const Finding& finding) {
        say("FAIL: " + finding.headline);
        for (const std::string& detail : finding.details) say("  " + detail);
        if (!finding.cause.empty()) say("Likely cause: " + finding.cause);
        return false;
    }
    say("PASS");
    return true;
}

}  // namespace ductile::verify
