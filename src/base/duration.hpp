#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace ductile {

using Duration = std::chrono::microseconds;
/// A reading of a monotonic clock.
using Time = Duration;

Time monotonic_now();
double to_seconds(Duration duration);

/// Reads `500ms`, `30s`, `1.5m`, `2h` or `1d`, up to a year. Throws InputError.
Duration parse_duration(std::string_view text);
/// For people: `0.4 ms`, `41 ms`, `2.5 s`, `5 min`.
std::string format_duration(Duration duration);

}  // namespace ductile
