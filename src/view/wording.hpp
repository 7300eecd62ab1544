#pragma once

// Figures and events in words, the same in the terminal and on the page.

#include <optional>
#include <string>
#include <string_view>

#include "model/pool_state.hpp"

namespace ductile::view {

/// With a '?' for each character that would steer a terminal or turn the text around. The text must be UTF-8.
std::string printable(std::string_view text);
/// At most so many characters, of which the last is '~' if any were cut off.
std::string shortened(std::string_view text, size_t most);
size_t count_characters(std::string_view text);

/// Three significant digits, and no exponent from 0.0001 on: `0.0123`, `1.23`, `12345`.
std::string format_figure(double value);
std::string format_seconds(double seconds);
/// A moment within a run, as `1:02:03`.
std::string format_offset(double seconds);
/// `pattern` is strftime's.
std::string format_local_time(double time, const char* pattern);

/// "snapshot 7", or "the start".
std::string describe_origin(const JobRecovered& recovery);

struct Incident {
    double time = 0;
    std::optional<JobId> job;
    std::string text;
    bool is_setback = false;  ///< Something failed or was lost.
};

/// Nothing for routine, such as the start of one process. `pool` is the state before the event.
std::optional<Incident> incident_of(const Packet& event, const PoolState& pool);

}  // namespace ductile::view
