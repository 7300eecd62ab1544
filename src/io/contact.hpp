#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ductile::io {

/// Where a pool's coordinator listens, and what lets one in.
struct Contact {
    std::string socket;                  ///< Its Unix socket, if that is on this host. Nothing else is then needed.
    std::vector<std::string> addresses;  ///< HOST:PORT or [IPV6]:PORT; any one of them may be the one that works.
    std::string key;                     ///< 64 hexadecimal digits. Never for a command line, the environment or a log.
};

std::string generate_key();
/// Reads a key file, or for "-" the first line of standard input. Throws InputError for what is not a key, and for a
/// file that others may read.
std::string read_key(const std::string& path);

std::string host_name();
/// Whether this is "localhost" or this host's name, with or without its domain.
bool is_this_host(std::string_view name);

}  // namespace ductile::io
