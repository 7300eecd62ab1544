#pragma once

#include <string>
#include <string_view>

#include "io/pool_folder.hpp"

namespace ductile::coordinator {

/// For the holder of the folder, when its pool starts. Gives an earlier event log a name with its date, and sends
/// standard output and error to the messages file.
void begin_logs(const io::PoolFolder& folder);

/// A line with the time, for whoever looks into a failure.
void log_message(std::string_view text);

}  // namespace ductile::coordinator
