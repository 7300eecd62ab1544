// Slurm's notation for many host names.

#include "model/host_list.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ductile {
namespace {

constexpr size_t max_name_bytes = 255;

void check_count(size_t count) {
    if (count > max_hosts) throw InputError(fmt::format("it names more than {} hosts, which is the limit", max_hosts));
}

void check_length(size_t length) {
    if (length > max_name_bytes) throw InputError(fmt::format("a name is longer than {} bytes", max_name_bytes));
}

uint64_t parse_index(std::string_view text) {
    constexpr size_t max_digits = 18;
    const auto index = number_in<uint64_t>(text);
    if (!index || text.size() > max_digits) {
        throw InputError(fmt::format("'{}' in brackets is not a number; write node[01-04,07]", shortened(text)));
    }
    return *index;
}

/// `09-11,7` gives 09, 10, 11 and 7: a range keeps the width of its first number.
std::vector<std::string> expand_ranges(std::string_view text) {
    std::vector<std::string> indices;
    for (const std::string_view range : split(text, ',')) {
        const size_t dash = range.find('-');
        const std::string_view first_text = trim(range.substr(0, dash));
        const uint64_t first = parse_index(first_text);
        const uint64_t last = dash == std::string_view::npos ? first : parse_index(trim(range.substr(dash + 1)));
        if (last < first) throw InputError(fmt::format("the range {} runs backwards", shortened(trim(range))));
        check_count(indices.size() + (last - first + 1));
        for (uint64_t index = first; index <= last; ++index) {
            indices.push_back(fmt::format("{:0{}}", index, first_text.size()));
        }
    }
    return indices;
}

}  // namespace

std::string shortened(std::string_view text) {
    constexpr size_t limit = 60;
    std::string shown(text.substr(0, limit));
    std::replace_if(shown.begin(), shown.end(), is_control, '?');
    return text.size() > limit ? shown + "..." : shown;
}

bool is_control(char c) { return static_cast<unsigned char>(c) < ' ' || c == '\x7f'; }

std::vector<std::string_view> split_outside_brackets(std::string_view text) {
    std::vector<std::string_view> parts;
    bool inside = false;
    size_t start = 0;
    for (size_t i = 0; i <= text.size(); ++i) {
        if (i == text.size() || (text[i] == ',' && !inside)) {
            if (const auto part = trim(text.substr(start, i - start)); !part.empty()) parts.push_back(part);
            start = i + 1;
        } else if (text[i] == '[' || text[i] == ']') {
            if (inside == (text[i] == '[')) throw InputError("its brackets do not pair up");
            inside = !inside;
        }
    }
    if (inside) throw InputError("its brackets do not pair up");
    return parts;
}

std::vector<std::string> expand_pattern(std::string_view pattern) {
    std::vector<std::string> names{""};
    while (!pattern.empty()) {
        const size_t open = std::min(pattern.find('['), pattern.size());
        const size_t close = std::min(pattern.find(']', open), pattern.size());
        const auto indices = open == pattern.size() ? std::vector<std::string>{""}
                                                    : expand_ranges(pattern.substr(open + 1, close - open - 1));
        check_count(names.size() * indices.size());
        std::vector<std::string> longer;
        for (const std::string& name : names) {
            for (const std::string& index : indices) {
                check_length(name.size() + open + index.size());
                longer.push_back(fmt::format("{}{}{}", name, pattern.substr(0, open), index));
            }
        }
        names = std::move(longer);
        pattern.remove_prefix(std::min(close + 1, pattern.size()));
    }
    return names;
}

std::vector<std::string> expand_host_names(std::string_view text) {
    try {
        std::vector<std::string> names;
        for (const std::string_view pattern : split_outside_brackets(text)) {
            for (std::string& name : expand_pattern(pattern)) names.push_back(std::move(name));
            check_count(names.size());
        }
        return names;
    } catch (const InputError& error) {
        throw InputError(fmt::format("bad host list '{}': {}", shortened(text), error.what()));
    }
}

}  // namespace ductile
