#pragma once

#include <termios.h>

#include <optional>
#include <vector>

#include "view/screen.hpp"

namespace ductile::cli {

/// Takes over the terminal on standard output, and gives it back as it was.
class FullScreen {
public:
    /// Whether standard output is a terminal that can move its cursor.
    static bool is_possible();

    FullScreen();
    ~FullScreen();
    FullScreen(const FullScreen&) = delete;
    FullScreen& operator=(const FullScreen&) = delete;

    /// Whether standard input gives each key at once.
    bool has_keys() const { return usual_mode_.has_value(); }
    static view::Window window();
    static void show(const std::vector<view::Line>& lines);

private:
    std::optional<termios> usual_mode_;
};

}  // namespace ductile::cli
