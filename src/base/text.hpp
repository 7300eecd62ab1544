#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ductile {

/// Without white space at either end.
std::string_view trim(std::string_view text);
/// The parts between separators, empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);
/// The parts between runs of white space.
std::vector<std::string_view> split_words(std::string_view text);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
constexpr size_t most_names_shown = 4;
/// "a, b, c, d and 12 more".
std::string name_some(std::vector<std::string> names);
/// "1 slot", "2 slots".
std::string counted(long long count, std::string_view noun);

}  // namespace ductile
