#pragma once

// The arguments of a job's programs and its place in standard input, as a snapshot's notes keep them.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace ductile::snapshot {

using Notes = std::map<std::string, std::string>;

/// What follows the program, each word in quotes, so that only equal lists give equal texts.
std::string quote_arguments(const std::vector<std::string>& command);
/// The key of that text, for the group at this place in the manifest.
std::string arguments_key(size_t group);

/// Bytes of standard input that had been read before the first epoch, and in all.
void note_input(Notes& notes, uint64_t prologue, uint64_t position);
/// Those two, or zeros.
std::pair<uint64_t, uint64_t> noted_input(const Notes& notes);

}  // namespace ductile::snapshot
