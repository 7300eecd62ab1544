#pragma once

// The parts of Slurm's notation that host lists and host files are built on. Errors say only what is wrong; the caller
// adds where.

#include <string>
#include <string_view>
#include <vector>

namespace ductile {

/// The parts between commas that are not in brackets, trimmed, without empty ones. Throws InputError.
std::vector<std::string_view> split_outside_brackets(std::string_view text);
/// The names that one such part stands for: `r[1-2]n[1-2]` gives r1n1, r1n2, r2n1 and r2n2. Throws InputError.
std::vector<std::string> expand_pattern(std::string_view pattern);

bool is_control(char c);
/// The start of some input, fit to be quoted in an error.
std::string shortened(std::string_view text);

}  // namespace ductile
