#pragma once

// The arguments of a job's programs, as a snapshot's notes keep them.

#include <map>
#include <string>
#include <vector>

namespace ductile::snapshot {

using Notes = std::map<std::string, std::string>;

/// What follows the program, each word in quotes, so that only equal lists give equal texts.
std::string quote_arguments(const std::vector<std::string>& command);
/// The key of that text, for the group at this place in the manifest.
std::string arguments_key(size_t group);

}  // namespace ductile::snapshot
