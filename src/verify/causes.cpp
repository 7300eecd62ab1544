#include "verify/causes.hpp"

#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <tuple>

#include "base/text.hpp"

namespace ductile::verify {
namespace {

using snapshot::SampledVariable;

std::optional<SampledVariable> variable_in(const Sample& sample, size_t rank, const std::string& symbol) {
    if (!sample.is_complete() || rank >= sample.ranks().size()) return std::nullopt;
    const auto& variables = sample.ranks()[rank].variables;
    const auto found = variables.find(symbol);
    return found == variables.end() ? std::nullopt : std::optional(found->second);
}

std::string spell_variable(const std::string& symbol, SampledVariable expected, SampledVariable actual) {
    if (expected.bytes > sizeof expected.value)
        return fmt::format("{} ({} bytes)", spell_symbol(symbol), expected.bytes);
    const auto spell = [](const SampledVariable& variable) {
        return spell_value({reinterpret_cast<const char*>(&variable.value), variable.bytes});
    };
    return fmt::format("{} (is {}, should be {})", spell_symbol(symbol), spell(actual), spell(expected));
}

bool belongs_to_runtime(const std::string& symbol) {
    return contains(symbol, "ductile") || symbol.starts_with("completed.") || symbol.starts_with("_ZGV");
}

}  // namespace

const char* const other_decomposition =
    "the program's decomposition differs from Ductile's, so it takes its cells for others than they are. Take each "
    "rank's share from Ductile, or use save and load, with the global indices of the program's own share.";

std::string spell_symbol(std::string symbol) {
    symbol = trim(symbol);
    // Compilers number the static variables of functions.
    if (const size_t dot = symbol.find('.'); dot != std::string::npos && dot > 0) symbol.resize(dot);
    if (const size_t mark = symbol.find("_MOD_"); symbol.starts_with("__") && mark != std::string::npos && mark > 2) {
        return fmt::format("`{}` of the module {}", symbol.substr(mark + 5), symbol.substr(2, mark - 2));
    }
    const std::unique_ptr<char, decltype(&std::free)> demangled(
        symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr) : nullptr, std::free);
    if (demangled) symbol = demangled.get();
    constexpr std::string_view anonymous = "(anonymous namespace)::";
    for (size_t at = 0; (at = symbol.find(anonymous)) != std::string::npos;) symbol.erase(at, anonymous.size());
    return '`' + symbol + '`';
}

bool Evidence::is_like(const std::string& name, Step step, Step reference_step) const {
    const Sample actual(run.folder, step);
    const Sample expected(reference.folder, reference_step);
    return actual.has(name) && expected.has(name) &&
           !compare(expected.array(name), actual.array(name), baseline.noise_of(name), Tolerance{});
}

bool Evidence::stands_still(const std::string& name) const {
    const Sample first(reference.folder, 1);
    const Sample last(reference.folder, reference.plan.script.samples.back());
    return first.has(name) && last.has(name) && first.array(name).bytes == last.array(name).bytes;
}

std::vector<std::string> Evidence::changed_variables(Step step, bool only_lasting) const {
    if (twin == nullptr || run.plan.resizes()) return {};
    const snapshot::Script& script = run.plan.script;
    const Step arrival =
        script.polling_rank ? snapshot::at_end : crossing_before(run, step) + (script.repeats_step ? 0 : 1);
    const Sample expected(reference.folder, arrival);
    const Sample again(twin->folder, arrival);
    const Sample actual(run.folder, arrival);
    const Sample expected_next(reference.folder, arrival + 1);
    const Sample actual_next(run.folder, arrival + 1);
    // Those that a step does not put right come first, and then the small ones.
    std::map<std::tuple<bool, uint64_t, std::string>, std::string> found;
    std::set<std::string> seen;
    for (size_t rank = 0; expected.is_complete() && rank < expected.ranks().size(); ++rank) {
        for (const auto& [symbol, value] : expected.ranks()[rank].variables) {
            const std::optional<SampledVariable> now = variable_in(actual, rank, symbol);
            if (!now || *now == value || variable_in(again, rank, symbol) != value) continue;
            if (belongs_to_runtime(symbol) || !seen.insert(symbol).second) continue;
            const std::optional<SampledVariable> next = variable_in(actual_next, rank, symbol);
            const bool heals = next && next == variable_in(expected_next, rank, symbol);
            if (!heals || !only_lasting) found[{heals, value.bytes, symbol}] = spell_variable(symbol, value, *now);
        }
    }
    std::vector<std::string> variables;
    variables.reserve(found.size());
    for (const auto& entry : found) variables.push_back(entry.second);
    return variables;
}

std::string Evidence::cause_after_crossing(Step step) const {
    std::string cause;
    if (run.plan.resizes()) {
        cause =
            "something that depends on the size is not computed anew in each epoch, or a new rank lacks what only a "
            "fresh start sets up.";
    } else if (run.plan.route == Route::in_place) {
        cause =
            "each epoch sets something anew that should go on, such as a loop variable, a sum or a file; do that only "
            "under ductile_is_fresh(). Or the program has swapped or reallocated an array, and the old one is tracked.";
    } else {
        cause =
            "the loop carries state that is not tracked or saved, such as a loop variable, a sum or a `save` "
            "variable. A new process has only what `main` gives it.";
    }
    constexpr size_t most_variables = 8;
    if (std::vector<std::string> variables = changed_variables(step); !variables.empty()) {
        const size_t rest = variables.size() - std::min(variables.size(), most_variables);
        variables.resize(variables.size() - rest);
        cause += "\nThese static variables are not tracked, and the crossing has changed them:\n  " +
                 join(variables, "\n  ");
        if (rest > 0) cause += fmt::format("\n  and {} more", rest);
    }
    if (const std::vector<std::string> frozen = baseline.frozen(); !frozen.empty()) {
        cause += fmt::format(
            "\n{} never changed. If the program has reallocated it, it computes on memory that is not tracked.",
            quote_names(frozen));
    }
    if (const std::vector<std::string> names = baseline.one_sided(); !names.empty()) {
        cause += fmt::format("\nThe replicated {} differed between ranks, and the crossing gave rank 0's to all.",
                             quote_names(names));
    }
    return cause;
}

std::string Evidence::cause_of(const Mismatch& mismatch, Judge& judge) const {
    const snapshot::Script& script = run.plan.script;
    const Step crossing = crossing_before(run, mismatch.step);
    const bool has_steps = !script.polling_rank;
    const bool is_on_arrival = has_steps && mismatch.step == crossing;
    if (has_steps && mismatch.step <= crossing + 1 && is_like(mismatch.name, mismatch.step, 1)) {
        return fmt::format(
            "\"{}\" has its initial values again. Initialisation is not guarded by ductile_is_fresh(), or comes after "
            "the data has been loaded.",
            mismatch.name);
    }
    if (mismatch.difference.is_permutation) return other_decomposition;
    if (is_on_arrival && crossing > 1 && stands_still(mismatch.name)) {
        return fmt::format(
            "\"{}\" is brought up to date only after the loop. Tracked data must be right at every call of "
            "ductile_should_resize, since a snapshot is taken inside that call.",
            mismatch.name);
    }
    if (is_on_arrival) {
        return fmt::format(
            "\"{}\" is changed between the crossing and the next step. Initialisation is not guarded by "
            "ductile_is_fresh(), the data is not loaded where it was put, or the loop makes a step too many.",
            mismatch.name);
    }
    if (!judge.is_exact() && judge.between_sizes(mismatch.name, mismatch.step)) {
        const std::string fact = fmt::format("\"{}\" depends on the size in undisturbed runs too", mismatch.name);
        const double relative = mismatch.difference.relative;
        if (relative > 1e-3)
            return fmt::format("{} {}, which is right only if its method does.", other_decomposition, fact);
        return fmt::format("{}. If the method depends on the number of ranks, pass --tolerance {:.0e}. If not, {}",
                           fact, 10 * relative, other_decomposition);
    }
    const bool is_rounding = judge.is_exact() && mismatch.difference.relative < 1e-13;
    return (is_rounding ? "the difference is as small as a rounding error, so the order of a sum may have changed. Or "
                        : "") +
           cause_after_crossing(mismatch.step);
}

}  // namespace ductile::verify
