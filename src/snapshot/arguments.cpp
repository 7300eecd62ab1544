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

void note_input(Notes& notes, uint64_t prologue, uint64_t position) {
    if (position > 0) notes["input"] = std::to_string(prologue) + " " + std::to_string(position);
}

std::pair<uint64_t, uint64_t> noted_input(const Notes& notes) {
    std::pair<uint64_t, uint64_t> input;
    if (notes.contains("input")) std::istringstream(notes.at("input")) >> input.first >> input.second;
    return input;
}

}  // namespace ductile::snapshot
