#include "cli/console.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.hpp"
#include "model/events.hpp"

namespace ductile::cli {

int write_stream(int fd, std::string_view text) {
    while (!text.empty()) {
        const ssize_t written = ::write(fd, text.data(), text.size());
        if (written >= 0) {
            text.remove_prefix(static_cast<size_t>(written));
        } else if (errno == EAGAIN) {
            pollfd room{.fd = fd, .events = POLLOUT};
            ::poll(&room, 1, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

void print(std::string_view text) {
    errno = write_stream(STDOUT_FILENO, text);
    if (errno == EPIPE) throw ClosedPipe{};
    if (errno != 0) throw_errno("cannot write to standard output");
}

std::string notice_line(std::string_view text) { return fmt::format("ductile: {}\n", text); }

void tell(std::string_view text) { write_stream(STDERR_FILENO, notice_line(text)); }

std::string local_time(std::time_t seconds) {
    std::tm parts{};
    std::array<char, 64> text{};
    if (::localtime_r(&seconds, &parts) == nullptr) return "at an unknown time";
    return {text.data(), std::strftime(text.data(), text.size(), "%F %T", &parts)};
}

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
