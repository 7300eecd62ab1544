#include "view/screen.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "view/wording.hpp"

namespace ductile::view {
namespace {

constexpr size_t gap = 2;
/// Cutting a column to less than this would leave nothing worth reading.
constexpr size_t narrowest_cut = 12;

/// Only for the columns that fit.
std::vector<size_t> widths_of(const Row& heading, std::span<const Row> rows, size_t room) {
    std::vector<size_t> widths;
    for (size_t column = 0; column < heading.size(); ++column) {
        size_t width = count_characters(heading[column]);
        for (const Row& row : rows) width = std::max(width, count_characters(row[column]));
        // One long name must not push all else out.
        if (column == 0 && heading.size() > 1) width = std::min(width, std::max(room / 3, narrowest_cut));
        if (column > 0 && width > room && room < narrowest_cut) break;
        widths.push_back(std::min(width, room));
        room -= std::min(room, width + gap);
    }
    return widths;
}

std::string line_of(const Row& row, const std::vector<size_t>& widths) {
    std::string line;
    for (size_t column = 0; column < widths.size(); ++column) {
        const std::string cell = shortened(printable(row[column]), widths[column]);
        line += cell + std::string(widths[column] - count_characters(cell) + gap, ' ');
    }
    return line.erase(line.find_last_not_of(' ') + 1);
}

/// The lines below each heading. Each round gives one more to every panel that has use for it.
std::vector<size_t> share_lines(const std::vector<const Panel*>& panels, size_t spare) {
    std::vector<size_t> shares(panels.size());
    for (bool any = true; any;) {
        any = false;
        for (size_t i = 0; i < panels.size() && spare > 0; ++i) {
            if (shares[i] == panels[i]->rows.size()) continue;
            ++shares[i];
            --spare;
            any = true;
        }
    }
    return shares;
}

}  // namespace

std::vector<Line> lay_out(const std::vector<Panel>& panels, Window window) {
    std::vector<const Panel*> shown;
    for (const Panel& panel : panels) {
        if (panel.shows_empty || !panel.rows.empty()) shown.push_back(&panel);
    }
    const bool is_roomy = window.lines >= 4 * shown.size();
    const size_t fixed = is_roomy ? 2 * shown.size() - 1 : shown.size();
    const std::vector<size_t> shares = share_lines(shown, window.lines - std::min(window.lines, fixed));

    std::vector<Line> lines;
    for (size_t i = 0; i < shown.size(); ++i) {
        const Panel& panel = *shown[i];
        const bool says_more = shares[i] < panel.rows.size() && shares[i] > 1;
        const auto rows = std::span(panel.rows).first(says_more ? shares[i] - 1 : shares[i]);
        const std::vector<size_t> widths = widths_of(panel.heading, rows, window.columns);
        if (is_roomy && i > 0) lines.emplace_back();
        lines.push_back({line_of(panel.heading, widths), true});
        for (const Row& row : rows) lines.push_back({line_of(row, widths)});
        if (says_more) {
            lines.push_back({shortened(fmt::format("and {} more", panel.rows.size() - rows.size()), window.columns)});
        }
    }
    lines.resize(std::min(lines.size(), window.lines));
    return lines;
}

}  // namespace ductile::view
