#include "cli/full_screen.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <string>
#include <string_view>

#include "base/posix.hpp"
#include "cli/console.hpp"

namespace ductile::cli {
namespace {

// The second screen, no cursor, and no wrapping: a line with characters of double width is longer than it counts.
constexpr std::string_view enter = "\033[?1049h\033[?25l\033[?7l";
constexpr std::string_view leave = "\033[?7h\033[?25h\033[?1049l";

}  // namespace

bool FullScreen::is_possible() { return ::isatty(STDOUT_FILENO) == 1 && variable("TERM").value_or("dumb") != "dumb"; }

FullScreen::FullScreen() {
    if (termios mode{}; ::tcgetattr(STDIN_FILENO, &mode) == 0) {
        usual_mode_ = mode;
        mode.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
        mode.c_cc[VMIN] = 1;
        mode.c_cc[VTIME] = 0;
        ::tcsetattr(STDIN_FILENO, TCSANOW, &mode);
    }
    write_fully(STDOUT_FILENO, enter);
}

FullScreen::~FullScreen() {
    write_fully(STDOUT_FILENO, leave);
    if (usual_mode_) ::tcsetattr(STDIN_FILENO, TCSANOW, &*usual_mode_);
}

view::Window FullScreen::window() {
    winsize size{};
    if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) return {80, 24};
    return {size.ws_col, size.ws_row};
}

void FullScreen::show(const std::vector<view::Line>& lines) {
    std::string text;
    const size_t height = window().lines;
    for (size_t i = 0; i < height; ++i) {
        text += fmt::format("\033[{}H\033[2K", i + 1);
        if (i < lines.size()) text += fmt::format("\033[{}m{}\033[0m", lines[i].is_heading ? 1 : 0, lines[i].text);
    }
    print(text);
}

}  // namespace ductile::cli
