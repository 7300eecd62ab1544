#pragma once

// The report's drawings, as SVG. They take their colours from the classes of the page's style sheet.

#include <map>
#include <string>
#include <vector>

#include "view/markup.hpp"
#include "view/series.hpp"

namespace ductile::view {

/// Time is drawn in so many columns, whatever the length of the log.
constexpr size_t time_columns = 420;
using Columns = std::vector<double>;

struct Layer {
    std::string style;
    std::string name;
    Columns slots = Columns(time_columns);
};

/// Slots over time: those that there were, and stacked before them those that jobs held.
struct Stack {
    std::string label;
    Columns capacity = Columns(time_columns);
    std::vector<Layer> layers;
};

struct Mark {
    double time = 0;
    std::string text;
};

Markup draw_total(Span span, const Stack& stack, const std::vector<Mark>& setbacks);
/// One low chart for each, each to its own scale.
Markup draw_lanes(Span span, const std::vector<Stack>& lanes);
/// Beside the line of a perfect speed-up from the smallest size. There must be a speed.
Markup draw_speeds(const std::map<int, double>& steps_per_second, const std::string& style);

}  // namespace ductile::view
