#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "daemon/batch_site.hpp"
#include "daemon/entrance.hpp"
#include "io/command.hpp"
#include "protocol/shell_messages.hpp"
#include "protocol/tree_messages.hpp"

namespace ductile::daemon {

/// What to run here so that `command` runs on the host, word for word. `ssh` takes a host and a line for its shell.
io::ChildSpec over_ssh(std::vector<std::string> ssh, const Host& host, const std::vector<std::string>& command);

/// Runs the commands that start agents, all at the same time: on this host directly, on those of the batch job
/// around it by that scheduler's own tool, and on all others by ssh.
///
/// No host is to run more ssh commands than the fan-out, so agents that have joined log in to further hosts. Nodes
/// often may not log in to each other, so what fails or takes long that way is then done from here.
class Launcher {
public:
    using OnEnded = std::function<void(const LaunchEnded&)>;
    using Tell = std::function<void(NodeId node, const Packet& order)>;

    /// `on_ended` is called from the loop, once a launch. In a shared pool the commands go on when this process dies,
    /// so that their agents can wait for its successor. Throws InputError.
    Launcher(io::EventLoop& loop, Entrance& entrance, const BatchSite& site, const CoordinatorOptions& options,
             OnEnded on_ended, Tell tell);

    void launch(const LaunchAgent& request);
    /// Asks the command to end, and kills it if it does not.
    void abandon(const std::string& ticket);
    /// Its agent has dialled in.
    void note_joined(const std::string& ticket, std::optional<NodeId> node);
    void note_login_ended(const LoginEnded& ended);
    /// Its agent's link has closed. The command gets a moment to end by itself; ssh to a dead host never would.
    void note_left(const std::string& ticket, std::optional<NodeId> node);
    void abandon_unjoined();
    bool awaits_any() const;
    bool idle() const { return launches_.empty(); }

private:
    struct Launch {
        LaunchAgent request;
        std::vector<std::string> sealed_key;  ///< Options for a second try, after the first has lost the key.
        std::string runner;                   ///< For messages: "ssh", "srun" or "its agent".
        std::unique_ptr<io::Command> command;
        Descriptor device_look;
        bool is_over_ssh = false;
        /// The scheduler's command, once it is known. It may be one that only prepares the next.
        std::optional<batch::Command> step;
        const Host* allocated = nullptr;
        /// It may be left to an agent. A stand-in for ssh may not, since it may take the new agent with it when it
        /// ends.
        bool is_login = false;
        std::optional<NodeId> starter;  ///< The agent that was asked to log in.
        bool is_started_here = false;
        std::optional<NodeId> node;
        bool joined = false;
        bool abandoned = false;
        io::Watch timer;
    };

    bool is_here(const Host& host) const;
    /// Null unless the scheduler is to start its agent.
    const Host* allocated_node(const Host& host) const;
    void share_out_logins();
    void start(const std::string& ticket);
    io::CommandSpec command_for(Launch& launch);
    void finish(const std::string& ticket, const io::CommandResult& result);
    void end(const std::string& ticket, const std::string& cause);

    io::EventLoop& loop_;
    Entrance& entrance_;
    const BatchSite& site_;
    const CoordinatorOptions& options_;
    std::vector<std::string> ssh_;
    std::string program_ = io::current_executable();
    OnEnded on_ended_;
    Tell tell_;
    std::map<std::string, Launch> launches_;  ///< By ticket.
    std::deque<std::string> waiting_;
    std::map<NodeId, int> logins_;  ///< How many each agent runs that was itself started by one.
    int own_logins_ = 0;
    bool agents_log_in_ = true;
};

}  // namespace ductile::daemon
