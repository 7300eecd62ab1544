#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/child.hpp"
#include "model/host.hpp"

namespace ductile::daemon {

/// A way to start a program on another host.
class LaunchRoute {
public:
    virtual ~LaunchRoute() = default;

    /// For messages: "ssh", "srun".
    virtual std::string name() const = 0;
    virtual bool reaches(const Host& host) const = 0;
    /// Whether our standard input becomes the program's. The key then travels that way; otherwise the agent must be
    /// able to read the pool's folder.
    virtual bool forwards_input() const = 0;
    /// What to run here so that `command` runs there, word for word. It should last as long as `command` does.
    virtual io::ChildSpec wrap(const Host& host, const std::vector<std::string>& command) const = 0;
};

/// The first that reaches a host is used.
using LaunchRoutes = std::vector<std::unique_ptr<LaunchRoute>>;

/// Reaches every host. `ssh` is a command line that takes a host and a line for its shell. Throws InputError.
std::unique_ptr<LaunchRoute> make_ssh_route(const std::string& ssh);

}  // namespace ductile::daemon
