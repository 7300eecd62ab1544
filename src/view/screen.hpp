#pragma once

// Fits tables into a terminal's window. All text passes through here, and leaves without control characters.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>
#include "view/history.hpp"

namespace ductile::view {

using Row = std::vector<std::string>;

struct Panel {
    Row heading;  ///< The columns that matter most come first; a narrow window drops the others.
    std::vector<Row> rows;
    bool shows_empty = false;  ///< The heading stands without rows too.
};

struct Window {
    size_t columns = SIZE_MAX;
    size_t lines = SIZE_MAX;
};

struct Line {
    std::string text;
    bool is_heading = false;
};

/// Panels share a low window evenly, and say how many rows they leave out.
std::vector<Line> lay_out(const std::vector<Panel>& panels, Window window);

// What `ductile top` shows of a pool.

/// With `job`, that job also after its end, and no other.
std::vector<Panel> overview(const History& history, std::optional<JobId> job, Presence presence);

}  // namespace ductile::view
