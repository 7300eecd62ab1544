#include "model/tuning.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ductile {
namespace {

constexpr size_t max_words = 256;
constexpr size_t max_word_bytes = 4096;
constexpr uint64_t least_eager_limit = 256;
constexpr uint64_t most_eager_limit = uint64_t{16} << 20;

std::vector<TuningChoice> named_choices() {
    return {{"transport", {"shm", "tcp"}},
            {"allreduce", {"recursive_doubling", "rabenseifner"}},
            {"bcast", {"binomial", "scatter_allgather"}},
            {"alltoall", {"linear", "pairwise", "bruck"}}};
}

bool is_raw(std::string_view key) {
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    const auto has_prefix = [key](std::string_view prefix) { return key.starts_with(prefix) && key != prefix; };
    return std::ranges::all_of(key, is_plain) &&
           (has_prefix("OMPI_MCA_") || has_prefix("MPIR_CVAR_") || has_prefix("UCX_") || has_prefix("FI_"));
}

std::string parse_bytes(std::string_view text) {
    uint64_t number = 0;
    const auto [rest, failure] = std::from_chars(text.begin(), text.end(), number);
    const std::string_view unit(rest, text.end());
    int shift = -1;
    if (unit.empty()) shift = 0;
    if (unit == "k" || unit == "K" || unit == "KiB") shift = 10;
    if (unit == "m" || unit == "M" || unit == "MiB") shift = 20;
    if (failure != std::errc{} || shift < 0 || number > most_eager_limit >> shift ||
        number << shift < least_eager_limit) {
        throw InputError(fmt::format("eager_limit={} is not from {} bytes to 16M; write 4096, 64K or auto", text,
                                     least_eager_limit));
    }
    return std::to_string(number << shift);
}

std::string checked_value(const std::string& key, const std::string& value) {
    if (is_raw(key)) return value;
    const bool is_default = value.empty() || value == "auto";
    if (key == "eager_limit") return is_default ? "" : parse_bytes(value);
    for (const TuningChoice& choice : named_choices()) {
        if (choice.key != key) continue;
        if (is_default) return "";
        if (std::ranges::find(choice.values, value) != choice.values.end()) return value;
        throw InputError(fmt::format("{}={} is unknown; it takes {} or auto", key, value, join(choice.values, ", ")));
    }
    throw InputError(
        fmt::format("'{}' is no setting; there are transport, eager_limit, allreduce, bcast, alltoall, and variables "
                    "that start with OMPI_MCA_, MPIR_CVAR_, UCX_ or FI_",
                    key));
}

}  // namespace

std::vector<TuningChoice> parse_tuning(const std::vector<std::string>& words, bool alternatives) {
    if (words.size() > max_words)
        throw InputError(fmt::format("{} settings are more than {}", words.size(), max_words));
    std::vector<TuningChoice> choices;
    for (const std::string& word : words) {
        if (word.size() > max_word_bytes) throw InputError(fmt::format("a setting has over {} bytes", max_word_bytes));
        const size_t equals = word.find('=');
        if (equals == std::string::npos) throw InputError(fmt::format("'{}' is not KEY=VALUE", word));
        const std::string key = word.substr(0, equals);
        const std::string value = checked_value(key, word.substr(equals + 1));
        const auto earlier = std::ranges::find(choices, key, &TuningChoice::key);
        if (earlier == choices.end()) {
            choices.push_back({key, {value}});
        } else if (alternatives) {
            earlier->values.push_back(value);
        } else {
            throw InputError(fmt::format("{} is given twice; --auto compares several values", key));
        }
    }
    return choices;
}

std::vector<TuningChoice> default_tuning_choices() {
    std::vector<TuningChoice> choices = named_choices();
    choices.insert(std::next(choices.begin()), {"eager_limit", {"16384", "65536", "262144"}});
    return choices;
}

void set_tuning(Tuning& tuning, const std::string& key, const std::string& value) {
    if (value.empty()) {
        tuning.erase(key);
    } else {
        tuning[key] = value;
    }
}

std::string describe_tuning(const Tuning& tuning) {
    std::vector<std::string> words;
    for (const auto& [key, value] : tuning) words.push_back(fmt::format("{}={}", key, value));
    return words.empty() ? "the library's defaults" : join(words, " ");
}

}  // namespace ductile
