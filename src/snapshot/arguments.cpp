#include "snapshot/arguments.hpp"

#include <iomanip>
#include <sstream>

namespace ductile::snapshot {

std::string quote_arguments(const std::vector<std::string>& command) {
    std::ostringstream text;
    for (size_t at = 1; at < command.size(); ++at) text << (at > 1 ? " " : "") << std::quoted(command[at]);
    return text.str();
}

std::string arguments_key(size_t group) { return "arguments " + std::to_string(group); }

}  // namespace ductile::snapshot
