#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "coordinator/coordinator.hpp"
#include "coordinator/entrance.hpp"
#include "coordinator/launcher.hpp"
#include "coordinator/queue_shell.hpp"
#include "coordinator/refusal_limit.hpp"
#include "core/coordinator.hpp"
#include "wire/event_log.hpp"

namespace ductile::coordinator {

/// Feeds core::Coordinator with messages and the time, and carries out its actions. Stops the loop when the pool has
/// stopped and its agents are gone.
class Server {
public:
    /// The pool has started when this returns. Throws as start_coordinator does.
    Server(io::EventLoop& loop, const CoordinatorOptions& options);

    bool has_had_a_job() const { return has_had_a_job_; }
    /// Ends the jobs and then the pool.
    void stop_pool();

private:
    struct Link {
        std::unique_ptr<io::Connection> connection;
        bool has_spoken = false;
        std::optional<std::string> ticket;  ///< An agent has one, if only an empty one.
        bool closing = false;
        io::Watch expiry;  ///< Of a link that has yet to speak, or that could not be sent its message.

        bool is_command() const { return has_spoken && !ticket; }
    };

    void admit(std::unique_ptr<io::Connection> connection);
    void receive(LinkId id, const Packet& packet);
    void drop(LinkId id, const std::string& cause);
    void forget(LinkId id);
    void reject(LinkId id, const std::string& cause);
    void refuse(const std::string& peer, const std::string& cause);
    /// Gives the logic a message from the shell.
    void report(const Packet& packet);

    void carry_out(const core::Actions& actions);
    void send(LinkId id, const Packet& packet, std::string& frame);
    void write_event(const Packet& event);
    void obey(const Packet& order);
    void disconnect(LinkId id);
    void follow_deadline();
    void begin_exit();
    void exit_when_idle();

    io::EventLoop& loop_;
    BatchSite site_;
    core::Coordinator core_;
    Entrance entrance_;
    Launcher launcher_;
    QueueShell queue_;
    std::optional<EventLogWriter> log_;
    bool log_has_failed_ = false;

    std::map<LinkId, Link> links_;
    LinkId next_link_ = first_connection;
    RefusalLimit refusals_;

    std::optional<Time> deadline_;
    io::Watch tick_;
    bool has_had_a_job_ = false;
    bool exiting_ = false;
};

}  // namespace ductile::coordinator
