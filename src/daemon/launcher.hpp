#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "daemon/entrance.hpp"
#include "daemon/launch_route.hpp"
#include "io/command.hpp"
#include "protocol/shell_messages.hpp"

namespace ductile::daemon {

/// Runs the commands that start agents, all at the same time: on this host directly, on others by a route.
class Launcher {
public:
    using OnEnded = std::function<void(const LaunchEnded&)>;

    /// `remote_program` is the path of `ductile` on other hosts. `on_ended` is called from the loop, once a launch.
    /// With `outlive`, the commands go on when this process dies, so that their agents can wait for its successor.
    Launcher(io::EventLoop& loop, Entrance& entrance, LaunchRoutes routes, std::string remote_program, bool outlive,
             OnEnded on_ended);

    void launch(const LaunchAgent& request);
    /// Asks the command to end, and kills it if it does not.
    void abandon(const std::string& ticket);
    /// Its agent has dialled in.
    void note_joined(const std::string& ticket);
    /// Its agent's link has closed. The command gets a moment to end by itself; ssh to a dead host never would.
    void note_left(const std::string& ticket);
    void abandon_unjoined();
    bool idle() const { return launches_.empty(); }

private:
    struct Launch {
        std::string host;
        std::string runner;  ///< For messages: the route's name, or "its agent".
        std::unique_ptr<io::Command> command;
        bool joined = false;
        bool abandoned = false;
        io::Watch timer;
    };

    /// Null for this host.
    const LaunchRoute* route_to(const Host& host) const;
    io::CommandSpec command_for(const LaunchAgent& request, const LaunchRoute* route);
    void finish(const std::string& ticket, const io::CommandResult& result);
    void end(const std::string& ticket, const std::string& cause);

    io::EventLoop& loop_;
    Entrance& entrance_;
    LaunchRoutes routes_;
    std::string program_ = io::current_executable();
    std::string remote_program_;
    bool outlive_;
    OnEnded on_ended_;
    std::map<std::string, Launch> launches_;  ///< By ticket.
};

}  // namespace ductile::daemon
