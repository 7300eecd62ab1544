#include "verify/outputs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "verify/finding.hpp"
#include "verify/sample.hpp"
#include "verify/scratch.hpp"

namespace ductile::verify {
namespace {

std::string contents_of(const std::string& path) { return std::string(map_file(path).bytes()); }

Array as_array(const std::string& path) { return {.bytes = contents_of(path)}; }

}  // namespace

Outputs::Outputs(const Request& request, const Run& run, std::vector<const Run*> twins)
    : request_(request), run_(run), twins_(std::move(twins)) {
    for (const auto& [name, path] : run.files) {
        const auto has_it = [&file = name](const Run* twin) { return twin->files.contains(file); };
        const Comparison own =
            std::ranges::all_of(twins_, has_it) ? compare_file(name, run, std::nullopt, nullptr) : Comparison{};
        if (own.has_substance) compared_.push_back(name);
        if (own.has_substance && own.has_noise)
            notes_.insert("set aside in part, as undisturbed runs differ there: the file " + name);
        if (!own.has_substance)
            notes_.insert("set aside, as it is empty or differs between undisturbed runs: the file " + name);
    }
    for (const std::string& pattern : request.compared) {
        const auto is_named = [&](const auto& file) { return matches(request, pattern, file.first); };
        if (std::ranges::any_of(run.files, is_named)) continue;
        throw Finding{
            fmt::format("the program has written no file {} in its working folder, so --compare has nothing", pattern),
            {},
            run.end == Run::End::stopped ? "it writes that file after the step at which --steps has ended it." : ""};
    }
}

Outputs::Comparison Outputs::compare_file(const std::string& name, const Run& run, std::optional<Tolerance> tolerance,
                                          const Run* other_size) const {
    if (!run.files.contains(name)) return {"it was not written"};
    const bool has_other_size = other_size != nullptr && other_size->files.contains(name);
    Array expected = as_array(run_.files.at(name));
    if (expected.bytes.find('\0') == std::string::npos) {
        ExpectedText text(std::move(expected.bytes));
        for (const Run* twin : twins_) text.learn(contents_of(twin->files.at(name)));
        const auto relative = tolerance ? std::optional(tolerance->of_doubles) : std::nullopt;
        if (has_other_size) text.learn(contents_of(other_size->files.at(name)), relative);
        return {text.compare(contents_of(run.files.at(name)), relative), text.has_noise(), text.has_substance()};
    }
    Noise noise;
    for (const Run* twin : twins_) noise.learn(expected, as_array(twin->files.at(name)));
    // Its numbers may lie anywhere, or be compressed.
    if (has_other_size && compare(expected, as_array(other_size->files.at(name)), noise, std::nullopt))
        return {.has_noise = true};
    const std::optional<Difference> difference = compare(expected, as_array(run.files.at(name)), noise, tolerance);
    return {difference ? std::optional(difference->detail) : std::nullopt, noise.share() > 0, noise.share() < 0.5};
}

std::optional<OutputMismatch> Outputs::compare_exactly(const Run& run) const {
    for (const std::string& name : compared_) {
        if (auto difference = compare_file(name, run, std::nullopt, nullptr).difference)
            return {{"the file " + name, *difference}};
    }
    return compare_output(run, std::nullopt, nullptr);
}

ExpectedText Outputs::expected_output() const {
    ExpectedText text(contents_of(run_.output_path()));
    for (const Run* twin : twins_) text.learn(contents_of(twin->output_path()));
    return text;
}

bool Outputs::prints_a_result() const {
    return !request_.ignored.contains(output_name) && expected_output().has_result();
}

std::optional<OutputMismatch> Outputs::compare_output(const Run& run, std::optional<double> tolerance,
                                                      const Run* other_size) const {
    if (run.plan.resizes() || request_.ignored.contains(output_name)) return std::nullopt;
    ExpectedText text = expected_output();
    if (other_size != nullptr) text.learn(contents_of(other_size->output_path()), tolerance);
    const auto difference = text.find_changed_result(contents_of(run.output_path()), run.crossings, tolerance);
    if (!difference) return std::nullopt;
    return {{"standard output", fmt::format("{}; if that is no result, pass --ignore {}", *difference, output_name)}};
}

std::optional<OutputMismatch> Outputs::compare_roughly(const Run& run, const Run* other_size) {
    for (const std::string& name : compared_) {
        // There may be a file for each rank.
        const bool is_shared = other_size == nullptr || other_size->files.size() == run_.files.size();
        const Comparison comparison =
            is_shared ? compare_file(name, run, request_.tolerance, other_size) : Comparison{};
        if (comparison.difference) return {{"the file " + name, *comparison.difference}};
        if (!comparison.has_substance)
            notes_.insert("not compared at other sizes, as it depends on the size: the file " + name);
    }
    return compare_output(run, request_.tolerance.of_doubles, other_size);
}

}  // namespace ductile::verify
