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
/// "1 slot", "2 slots".
std::string counted(long long count, std::string_view noun);

}  // namespace ductile
