#include "cli/doctor/examination.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "base/text.hpp"
#include "cli/console.hpp"

namespace ductile::cli {
namespace {

std::string join_words(std::string_view text) {
    const auto words = split_words(text);
    return join({words.begin(), words.end()}, " ");
}

}  // namespace

Trial::Trial(io::CommandResult result) : result_(std::move(result)) {
    for (const std::string_view line : split(result_.output, '\n')) {
        const size_t space = std::min(line.find(' '), line.size());
        values_[std::string(line.substr(0, space))].push_back(join_words(line.substr(space)));
    }
}

std::vector<std::string> Trial::texts(const std::string& key) const {
    return has(key) ? values_.at(key) : std::vector<std::string>();
}

std::vector<double> Trial::numbers(const std::string& key) const {
    std::vector<double> numbers;
    for (const std::string& text : texts(key)) numbers.push_back(std::strtod(text.c_str(), nullptr));
    return numbers;
}

std::string Trial::cause() const {
    constexpr std::string_view mark = "ductile: ";
    const size_t start = result_.errors.rfind(mark);
    if (timed_out() || start == std::string::npos) return "ductile run " + result_.describe();
    const std::string_view before = trim(std::string_view(result_.errors).substr(0, start));
    const std::string last_words = join_words(before.substr(before.rfind('\n') + 1));
    return join_words(std::string_view(result_.errors).substr(start + mark.size())) +
           (last_words.empty() ? "" : fmt::format(" (after: {})", last_words));
}

Arguments Examination::on_all_hosts(int slots) const {
    std::vector<std::string> hosts;
    for (const Host& host : site.hosts) {
        const std::string name = host.name.find(':') == std::string::npos ? host.name : "[" + host.name + "]";
        hosts.push_back(fmt::format("{}{}{}:{}", host.user, host.user.empty() ? "" : "@", name, slots));
    }
    return {"--hosts", join(hosts, ",")};
}

Trial Examination::run(const Arguments& options, int size, const Arguments& command, int resizes) const {
    const std::string timeout = fmt::format("{:.6f}s", to_seconds(site.timeout));
    Arguments words{io::current_executable(), "run",   "--quiet",         "-n",   std::to_string(size),
                    "--resize-timeout",       timeout, "--queue-timeout", timeout};
    for (const Arguments* more : {&options, &site.run_options, &command}) {
        words.insert(words.end(), more->begin(), more->end());
    }
    return Trial(io::run_command(
        {.child = {.command = words, .death_signal = SIGTERM}, .timeout = site.timeout * (resizes + 2)}));
}

Trial Examination::couple(const Arguments& where, const Arguments& first, const Arguments& second) const {
    const Arguments limit{"--resize-timeout", fmt::format("{:.6f}s", to_seconds(site.timeout))};
    const Arguments separator{"::"};
    Arguments words{io::current_executable(), "couple"};
    for (const Arguments* more : {&where, &site.run_options, &limit, &first, &separator, &limit, &second}) {
        words.insert(words.end(), more->begin(), more->end());
    }
    return Trial(io::run_command({.child = {.command = words, .death_signal = SIGTERM}, .timeout = site.timeout * 3}));
}

bool Examination::note(const Check& check) {
    if (!site.as_json) print(fmt::format("{:9}{:20}{}\n", name_of(check.result), check.name, check.detail));
    diagnosis.checks.push_back(check);
    diagnosis.ok &= check.result != Verdict::failed;
    return check.result != Verdict::failed;
}

void Examination::skip(const std::vector<std::string>& names, const std::string& reason) {
    for (const std::string& name : names) note({name, Verdict::skipped, reason});
}

}  // namespace ductile::cli
