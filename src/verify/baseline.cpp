#include "verify/baseline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace ductile::verify {
namespace {

/// The replicated value as rank `1 + other` has it.
Array copy_of(Array array, size_t other) {
    array.bytes = array.copies.at(other);
    return array;
}

}  // namespace

void require_fit(const Sample& sample, const Run& run, Step step) {
    if (!sample.error().empty()) throw explain_bad_data(run, step, sample.error());
}

Baseline::Baseline(const Request& request, const Run& run, const Run& twin) : request_(request) {
    for (const Step step : run.plan.script.samples) {
        const Sample sample(run.folder, step);
        const Sample other(twin.folder, step);
        require_fit(sample, run, step);
        for (const std::string& name : sample.names()) {
            if (!request.ignored.contains(name) && other.has(name)) learn(name, sample, other);
        }
    }
    for (const auto& entry : facts_) watch_over_time(entry.first, run, twin);
}

void Baseline::learn(const std::string& name, const Sample& sample, const Sample& twin) {
    Facts& facts = facts_[name];
    Array array = sample.array(name);
    facts.bytes = std::max(facts.bytes, array.bytes.size());
    const double largest = verify::largest_number(array);
    facts.noise.learn(std::move(array), twin.array(name));
    if (facts.noise.share() == 0) largest_number_ = std::max(largest_number_, largest);
}

void Baseline::watch_over_time(const std::string& name, const Run& run, const Run& twin) {
    // Counters may be saved too, as arrays of a cell or a few.
    constexpr size_t most_counter_bytes = 64;
    Facts& facts = facts_[name];
    std::set<size_t> states;
    std::map<Step, std::string> history;
    bool is_saved = false;
    for (const Step step : run.plan.script.samples) {
        const Sample sample(run.folder, step);
        if (!sample.has(name)) continue;
        const Array array = sample.array(name);
        if (array.kind == Array::Kind::replicated) return check_copies(name, run, twin);
        if (array.is_constant || facts.bytes == 0) return;
        is_saved = array.is_saved;
        states.insert(std::hash<std::string>{}(array.bytes));
        history[step] = array.bytes.substr(0, most_counter_bytes);
    }
    const bool may_count = is_saved && facts.bytes <= most_counter_bytes;
    facts.computes = states.size() > 1 && !(may_count && counts_steps(history, facts.noise));
    facts.is_still = states.size() == 1 && history.size() > 1;
    facts.is_frozen = facts.is_still && !is_saved;
}

// It does no harm that only rank 0 keeps a value, as a master does its tally, while the others never touch theirs.
void Baseline::check_copies(const std::string& name, const Run& run, const Run& twin) {
    std::set<std::string> roots;
    std::map<Step, std::string> history;
    std::set<std::string> others;
    std::optional<Finding> finding;
    facts_[name].has_equal_copies = true;
    for (const Step step : run.plan.script.samples) {
        const Sample sample(run.folder, step);
        const Sample second(twin.folder, step);
        if (!sample.has(name) || !second.has(name)) continue;
        const Array array = sample.array(name);
        roots.insert(array.bytes);
        history[step] = array.bytes;
        for (size_t other = 0; other < array.copies.size(); ++other) {
            others.insert(array.copies[other]);
            if (array.copies[other] != array.bytes) facts_[name].has_equal_copies = false;
            Noise noise = facts_[name].noise;
            noise.learn(copy_of(array, other), copy_of(second.array(name), other));
            const auto difference = compare(array, copy_of(array, other), noise, Tolerance{1e-12, 1e-6});
            if (!difference || finding) continue;
            finding = {fmt::format("the replicated value \"{}\" differs between ranks {}", name, spell_step(step)),
                       {fmt::format("on rank {}, against rank 0: {}", other + 1, difference->detail)},
                       "each rank has a value of its own there, and every crossing gives rank 0's to all. Reduce it "
                       "first, compute it anew in each epoch, or track it as an array. Or its memory was reallocated "
                       "after it was tracked."};
        }
    }
    facts_[name].computes = roots.size() > 1 && !counts_steps(history, facts_[name].noise);
    if (!finding) return;
    const bool is_blank = others.begin()->find_first_not_of('\0') == std::string::npos;
    const bool has_history = run.plan.script.samples.size() > 1;
    if (others.size() > 1 || (roots.size() == 1 && has_history && !is_blank)) throw *std::move(finding);
    facts_[name].is_one_sided = true;
}

void Baseline::check_copies_in(const Run& run) {
    for (const std::string& name : names_where(&Facts::has_equal_copies)) check_copies(name, run, run);
}

std::vector<std::string> Baseline::still_beside_counters() const {
    return names_where(&Facts::computes).empty() ? names_where(&Facts::is_still) : std::vector<std::string>{};
}

std::vector<std::string> Baseline::compared() const {
    std::vector<std::string> names;
    for (const auto& [name, facts] : facts_) {
        if (facts.bytes > 0 && facts.noise.share() < 1) names.push_back(name);
    }
    return names;
}

const Noise& Baseline::noise_of(const std::string& name) const {
    static const Noise none;
    const auto found = facts_.find(name);
    return found == facts_.end() ? none : found->second.noise;
}

bool Baseline::has_rounding() const {
    return std::ranges::any_of(
        facts_, [](const auto& entry) { return entry.second.noise.has_rounding() && entry.second.noise.share() == 0; });
}

size_t Baseline::bytes() const {
    size_t bytes = 0;
    for (const auto& entry : facts_) bytes += entry.second.bytes;
    return bytes;
}

bool Baseline::is_mostly_noise() const {
    double noisy = 0;
    for (const auto& entry : facts_) noisy += entry.second.noise.share() * static_cast<double>(entry.second.bytes);
    return noisy > 0.9 * static_cast<double>(bytes());
}

std::vector<std::string> Baseline::names_where(bool Facts::*fact) const {
    std::vector<std::string> names;
    for (const auto& [name, facts] : facts_) {
        if (facts.*fact) names.push_back(name);
    }
    return names;
}

std::vector<std::string> Baseline::notes() const {
    std::vector<std::string> whole;
    std::vector<std::string> partly;
    for (const auto& [name, facts] : facts_) {
        if (facts.noise.share() > 0) (facts.noise.share() == 1 ? whole : partly).push_back(name);
    }
    std::vector<std::string> notes;
    const auto note = [&notes](const std::string& text, const std::vector<std::string>& names) {
        if (!names.empty()) notes.push_back(text + quote_names(names));
    };
    note("set aside, as undisturbed runs differ there: ", whole);
    note("set aside in part, as undisturbed runs differ there: ", partly);
    note("only rank 0 keeps these replicated values, and a crossing gives them to all: ", one_sided());
    note("never changed, which is right only for constant data: ", frozen());
    if (has_rounding())
        notes.emplace_back("undisturbed runs differ in their rounding, so the tolerance holds throughout");
    return notes;
}

}  // namespace ductile::verify
