#include "view/charts.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "view/wording.hpp"

namespace ductile::view {
namespace {

constexpr int column_width = 2;
constexpr int plot_left = 100;
constexpr int plot_width = time_columns * column_width;
constexpr int chart_width = plot_left + plot_width + 20;
constexpr int axis_height = 24;

/// The smallest of 1, 2, 5, 10, 20 ... times a power of ten that is at least `least`, which must be above 0.
double round_step(double least) {
    const double power = std::pow(10, std::floor(std::log10(least)));
    for (const double factor : {1, 2, 5}) {
        if (factor * power >= least) return factor * power;
    }
    return 10 * power;
}

/// From 0 to a round number, in at most five steps.
struct Scale {
    double step;
    int steps;

    Scale(double most, double least_step)
        : step(round_step(std::max(most / 5, least_step))),
          steps(std::max(1, static_cast<int>(std::ceil(most / step - 1e-6)))) {}
    double top() const { return step * steps; }
};

Markup grid(const Scale& scale, int left, int width, int bottom, int height) {
    Markup svg;
    for (int i = 0; i <= scale.steps; ++i) {
        const int y = bottom - height * i / scale.steps;
        svg.add(R"(<path class="grid" d="M{} {}h{}"/><text class="end" x="{}" y="{}">{}</text>)", left, y, width,
                left - 8, y + 4, format_figure(scale.step * i));
    }
    return svg;
}

int x_of(double time, Span span) {
    const double part = span.seconds() > 0 ? (time - span.begin) / span.seconds() : 0;
    return plot_left + static_cast<int>(std::lround(part * plot_width));
}

Markup time_axis(Span span, int y) {
    struct Unit {
        const char* name;
        double seconds;
    };
    constexpr std::array<Unit, 4> units{{{"d", 86400}, {"h", 3600}, {"min", 60}, {"s", 1}}};
    const Unit unit = *std::find_if(units.begin(), units.end() - 1,
                                    [&span](const Unit& large) { return span.seconds() >= 4 * large.seconds; });
    const double step = round_step(std::max(span.seconds() / unit.seconds / 10, 0.001));
    Markup svg;
    for (int i = 0; i * step * unit.seconds <= span.seconds(); ++i) {
        const int x = x_of(span.begin + i * step * unit.seconds, span);
        svg.add(R"(<path class="tick" d="M{0} {1}v5"/><text class="middle" x="{0}" y="{2}">{3} {4}</text>)", x, y,
                y + 18, format_figure(i * step), unit.name);
    }
    return svg;
}

/// The area below the columns. A run of equal heights costs one corner.
Markup area(const Columns& columns, double pixels_per_slot, int bottom) {
    Markup path("M{} {}", plot_left, bottom);
    long height = 0;
    for (size_t i = 0; i < columns.size(); ++i) {
        const long next = std::lround(columns[i] * pixels_per_slot);
        if (next != height) path.add("H{}V{}", plot_left + i * column_width, bottom - next);
        height = next;
    }
    path.add("H{}V{}z", plot_left + plot_width, bottom);
    return path;
}

/// The upper edge of each layer.
std::vector<Columns> edges_of(const Stack& stack) {
    std::vector<Columns> edges;
    Columns sum(time_columns);
    for (const Layer& layer : stack.layers) {
        std::transform(sum.begin(), sum.end(), layer.slots.begin(), sum.begin(), std::plus());
        edges.push_back(sum);
    }
    return edges;
}

/// An oversubscribed job holds more slots than there are.
double highest(const Stack& stack) {
    const double held = stack.layers.empty() ? 0 : std::ranges::max(edges_of(stack).back());
    return std::max({1., held, std::ranges::max(stack.capacity)});
}

Markup fill(const Stack& stack, double pixels_per_slot, int bottom) {
    Markup svg(R"(<path class="free" d="{}"/>)", area(stack.capacity, pixels_per_slot, bottom));
    const std::vector<Columns> edges = edges_of(stack);
    // Each covers the lower part of the one before.
    for (size_t i = edges.size(); i-- > 0;) {
        const Layer& layer = stack.layers[i];
        if (std::ranges::max(layer.slots) <= 0) continue;
        svg.add(R"(<path class="area {}" d="{}"><title>{}</title></path>)", layer.style,
                area(edges[i], pixels_per_slot, bottom), layer.name);
    }
    return svg;
}

Markup picture(const char* label, int width, int height, const Markup& content) {
    return Markup(R"(<svg role="img" aria-label="{}" viewBox="0 0 {} {}">{}</svg>)", label, width, height, content);
}

}  // namespace

Markup draw_total(Span span, const Stack& stack, const std::vector<Mark>& setbacks) {
    constexpr int height = 160;
    constexpr int bottom = height + 14;
    const Scale scale(highest(stack), 1);
    Markup svg(R"({}{}{}<text x="0" y="{}">{}</text>)", fill(stack, height / scale.top(), bottom),
               grid(scale, plot_left, plot_width, bottom, height), time_axis(span, bottom), bottom - height / 2 + 4,
               stack.label);
    for (const Mark& mark : setbacks) {
        svg.add(R"(<path class="setback" d="M{} {}V10l-5 -9h10l-5 9"><title>{}</title></path>)", x_of(mark.time, span),
                bottom, mark.text);
    }
    return picture("Slots over time, by job", chart_width, bottom + axis_height, svg);
}

Markup draw_lanes(Span span, const std::vector<Stack>& lanes) {
    constexpr int gap = 6;
    constexpr size_t longest_label = 14;
    const int height = lanes.size() <= 8 ? 36 : 20;
    Markup svg;
    int bottom = 0;
    for (const Stack& lane : lanes) {
        bottom += gap + height;
        svg.add(R"({}<text x="0" y="{}">{}<title>{}</title></text>)", fill(lane, height / highest(lane), bottom),
                bottom - height / 2 + 4, shortened(lane.label, longest_label), lane.label);
    }
    svg.add("{}", time_axis(span, bottom));
    return picture("Slots over time, by node", chart_width, bottom + axis_height, svg);
}

Markup draw_speeds(const std::map<int, double>& steps_per_second, const std::string& style) {
    constexpr int left = 60;
    constexpr int width = 380;
    constexpr int height = 140;
    constexpr int bottom = height + 10;
    const auto by_speed = [](const auto& a, const auto& b) { return a.second < b.second; };
    const Scale speeds(std::ranges::max_element(steps_per_second, by_speed)->second * 1.1, 1e-9);
    const Scale sizes(steps_per_second.rbegin()->first, 1);
    const auto x = [&](double size) { return left + std::lround(size / sizes.top() * width); };
    const auto y = [&](double speed) { return bottom - std::lround(speed / speeds.top() * height); };

    Markup svg = grid(speeds, left, width, bottom, height);
    for (int i = 0; i <= sizes.steps; ++i) {
        svg.add(R"(<text class="middle" x="{}" y="{}">{}</text>)", x(i * sizes.step), bottom + 18,
                format_figure(i * sizes.step));
    }
    if (const auto [size, speed] = *steps_per_second.begin(); size > 0 && speed > 0) {
        const double reach = std::min(sizes.top(), speeds.top() / speed * size);
        svg.add(R"(<path class="ideal" d="M{} {}L{} {}"/>)", left, bottom, x(reach), y(reach * speed / size));
    }
    Markup line;
    Markup dots;
    long last_x = -left;
    for (const auto& [size, speed] : steps_per_second) {
        constexpr int radius = 4;
        if (x(size) - last_x < radius && size != steps_per_second.rbegin()->first) continue;
        last_x = x(size);
        line.add("{},{} ", x(size), y(speed));
        dots.add(R"(<circle class="area" cx="{}" cy="{}" r="{}"><title>{}: {} steps/s</title></circle>)", x(size),
                 y(speed), radius, counted(size, "rank"), format_figure(speed));
    }
    svg.add(R"(<g class="{}"><polyline points="{}"/>{}</g>)", style, line, dots);
    return picture("Steps per second against ranks", left + width + 20, bottom + axis_height, svg);
}

}  // namespace ductile::view
