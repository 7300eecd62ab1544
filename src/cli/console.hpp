#pragma once

// What commands print. The standard streams are shared with other processes, so their blocking mode is never changed.

#include <csignal>
#include <ctime>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace ductile {
struct EpochStarted;
}

namespace ductile::cli {

/// Nobody reads the output any more, as after `| head`. The command ends without a word.
struct ClosedPipe {};
constexpr int signal_status(int signal) { return 128 + signal; }
constexpr int closed_pipe_status = signal_status(SIGPIPE);

/// To standard output. Throws ClosedPipe or Error.
void print(std::string_view text);
/// "ductile: TEXT" and a newline.
std::string notice_line(std::string_view text);
/// Such a line to standard error.
void tell(std::string_view text);

/// "2024-05-17 09:30:00", for seconds since 1970.
std::string local_time(std::time_t seconds);
/// Rows in aligned columns.
std::string format_table(const std::vector<std::vector<std::string>>& rows, std::string_view indent = "");
/// One line, without its newline, with the time of each phase.
std::string describe_resize(const EpochStarted& epoch);

/// What a command exits with after that error.
inline int error_status(const std::exception& error) {
    return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
}

}  // namespace ductile::cli
