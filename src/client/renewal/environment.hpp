#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/posix.hpp"

namespace ductile::client {

using Variables = std::map<std::string, std::string>;

/// Nothing removes it.
void set_variable(const std::string& name, const std::optional<std::string>& value);

/// Keeps the environment variables of a world, the launcher's and those that MPI sets itself, out of the next one.
class EnvironmentKeeper {
public:
    /// Lays `launch` over the program's variables.
    void before_init(const Variables& launch);
    void after_init();
    /// What the program has set meanwhile stays.
    void after_finalize() const;

private:
    Variables programs_;
    Variables worlds_;
};

}  // namespace ductile::client
