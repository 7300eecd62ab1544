#include "client/renewal/environment.hpp"

#include <unistd.h>

#include <cstdlib>
#include <string_view>

namespace ductile::client {
namespace {

Variables all_variables() {
    Variables variables;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        const size_t equals = text.find('=');
        if (equals != std::string_view::npos) variables.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
    return variables;
}

std::optional<std::string> value_in(const Variables& variables, const std::string& name) {
    const auto found = variables.find(name);
    return found == variables.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

// NOLINTBEGIN(concurrency-mt-unsafe): MPI_Init changes the environment too, so other threads must keep out of it anyway
void set_variable(const std::string& name, const std::optional<std::string>& value) {
    if (value) {
        ::setenv(name.c_str(), value->c_str(), 1);
    } else {
        ::unsetenv(name.c_str());
    }
}
// NOLINTEND(concurrency-mt-unsafe)

void EnvironmentKeeper::before_init(const Variables& launch) {
    programs_ = all_variables();
    for (const auto& [name, value] : launch) set_variable(name, value);
}

void EnvironmentKeeper::after_init() {
    worlds_ = all_variables();
    std::erase_if(worlds_, [this](const auto& entry) { return value_in(programs_, entry.first) == entry.second; });
}

void EnvironmentKeeper::after_finalize() const {
    for (const auto& [name, value] : worlds_) {
        if (variable(name).value_or(value) == value) set_variable(name, value_in(programs_, name));
    }
}

}  // namespace ductile::client
