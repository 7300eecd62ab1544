#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ductile::io {

/// One word that a shell reads back as exactly this text.
std::string shell_quote(std::string_view text);
/// A command line of such words.
std::string shell_join(const std::vector<std::string>& words);
/// The words of a command as a user types it, with quotes and backslashes but no expansion. Throws InputError.
std::vector<std::string> shell_split(std::string_view line);

}  // namespace ductile::io
