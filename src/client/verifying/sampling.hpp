#pragma once

#include <string>

#include "base/descriptor.hpp"
#include "snapshot/verifying.hpp"

namespace ductile::client {

/// Opens a file past the library that watches the program's files. Throws Error.
Descriptor open_unwatched(const std::string& path, int flags);

/// Completes `sample` with this rank's data, and writes both. With `runs_save_hook` it is collective in the group. What
/// is wrong with the program's data goes into the sample; it throws Error where the file cannot be written.
void write_sample(const std::string& path, snapshot::RankSample sample, const std::string& own_folder,
                  bool runs_save_hook);

}  // namespace ductile::client
