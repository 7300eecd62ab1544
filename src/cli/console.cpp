#include "cli/console.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.hpp"
#include "base/posix.hpp"
#include "model/events.hpp"
#include "view/wording.hpp"

namespace ductile::cli {

void print(std::string_view text) {
    if (write_fully(STDOUT_FILENO, text)) return;
    if (errno == EPIPE) throw ClosedPipe{};
    throw_errno("cannot write to standard output");
}

std::string notice_line(std::string_view text) { return fmt::format("ductile: {}\n", text); }

void tell(std::string_view text) { write_fully(STDERR_FILENO, notice_line(text)); }

std::string local_time(std::time_t seconds) { return view::format_local_time(static_cast<double>(seconds), "%F %T"); }

std::string format_table(const std::vector<std::vector<std::string>>& rows, std::string_view indent) {
    std::vector<size_t> widths;
    for (const auto& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
    }
    std::string text;
    for (const auto& row : rows) {
        std::string line(indent);
        for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}", row[i], widths[i] + 2);
        text += line.erase(line.find_last_not_of(' ') + 1) + '\n';
    }
    return text;
}

std::string describe_resize(const EpochStarted& epoch) {
    const ResizePhases& phases = epoch.phases;
    return fmt::format(
        "{}: {} -> {} ranks, epoch {}; paused {} (agree {}, drain {}, renew {}, fill {}) after acquire {}, prepare {}, "
        "wait {}",
        epoch.name, epoch.from, epoch.size, epoch.epoch, format_duration(epoch.pause), format_duration(phases.agree),
        format_duration(phases.drain), format_duration(phases.renew), format_duration(phases.fill),
        format_duration(phases.acquire), format_duration(phases.prepare), format_duration(phases.wait));
}

}  // namespace ductile::cli
