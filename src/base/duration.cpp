#include "base/duration.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>

#include "base/error.hpp"

namespace ductile {
namespace {

struct Unit {
    std::string_view suffix;
    double seconds;
};
constexpr std::array<Unit, 6> units{{{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}}};
constexpr double max_seconds = 366 * 86400.0;

std::string with_unit(double value, const char* unit) {
    const double tenths = std::round(value * 10);
    const int decimals = value < 10 && std::fmod(tenths, 10) != 0 ? 1 : 0;
    std::array<char, 48> text{};
    const int length = std::snprintf(text.data(), text.size(), "%.*f %s", decimals, value, unit);
    return {text.data(), static_cast<size_t>(length)};
}

}  // namespace

Time monotonic_now() { return std::chrono::duration_cast<Time>(std::chrono::steady_clock::now().time_since_epoch()); }

double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

Duration parse_duration(std::string_view text) {
    double number = 0;
    const auto [rest, failure] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
    for (const Unit& unit : units) {
        if (failure != std::errc{} || std::string_view(rest, text.end()) != unit.suffix) continue;
        const double seconds = number * unit.seconds;
        if (seconds >= 0 && seconds <= max_seconds) return Duration(std::llround(seconds * 1e6));
    }
    throw InputError("'" + std::string(text) + "' is not a duration of up to a year; write 500ms, 30s, 5m or 2h");
}

std::string format_duration(Duration duration) {
    const double seconds = to_seconds(duration);
    if (seconds < 1) return with_unit(seconds * 1e3, "ms");
    if (seconds < 120) return with_unit(seconds, "s");
    if (seconds < 7200) return with_unit(seconds / 60, "min");
    return with_unit(seconds / 3600, "h");
}

}  // namespace ductile
