#include "cli/commands/commands.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ductile::cli {
namespace {

std::string help_of(const Menu& menu) {
    std::string text = fmt::format("{}\n\nUsage: {} COMMAND [ARG...]\n\nCommands:\n", menu.summary, menu.command);
    for (const Subcommand& entry : menu.subcommands) text += fmt::format("  {:10}{}\n", entry.name, entry.summary);
    return fmt::format("{}\n{}Each command has its own --help.\n", text, menu.footer);
}

}  // namespace

int dispatch(const Menu& menu, const Arguments& arguments) {
    const std::string first = arguments.empty() ? "" : arguments.front();
    if (first == "help" && arguments.size() > 1) {
        Arguments topic(arguments.begin() + 1, arguments.end());
        topic.emplace_back("--help");
        return dispatch(menu, topic);
    }
    if (first == "help" || first == "--help" || first == "-h") throw HelpRequested{help_of(menu)};
    std::vector<std::string> names;
    for (const Subcommand& entry : menu.subcommands) {
        if (entry.name == first) return entry.run({arguments.begin() + 1, arguments.end()});
        names.emplace_back(entry.name);
    }
    throw InputError(fmt::format("{}; {} has {} and --help",
                                 arguments.empty() ? "no command is given" : fmt::format("unknown command '{}'", first),
                                 menu.command, join(names, ", ")));
}

}  // namespace ductile::cli
