#pragma once

#include <string_view>

#include "io/pool_folder.hpp"

namespace ductile::daemon {

/// For the holder of the folder, when its pool starts. Sends standard output and error to the messages file. Unless it
/// `goes_on` with the event log that is there, that gets a name with its date, and only the latest few of such stay.
void begin_logs(const io::PoolFolder& folder, bool goes_on);

/// A line with the time, for whoever looks into a failure. A full file makes way for a new one.
void log_message(std::string_view text);

}  // namespace ductile::daemon
