#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/daemon.hpp"
#include "daemon/entrance.hpp"
#include "daemon/journaled_core.hpp"
#include "daemon/launcher.hpp"
#include "daemon/queue_shell.hpp"
#include "daemon/refusal_limit.hpp"
#include "daemon/review_pace.hpp"
#include "daemon/work_clock.hpp"
#include "io/session_messages.hpp"

namespace ductile::daemon {

/// Feeds core::Coordinator with messages and the time, and carries out its actions. Stops the loop when the pool has
/// stopped and its agents are gone.
class Server {
public:
    /// The pool has started when this returns. Throws as start_coordinator does. `lock` is the folder's.
    /// With a journal, it takes up that pool.
    Server(io::EventLoop& loop, Descriptor lock, const CoordinatorOptions& options,
           const std::optional<JournalContents>& journal);

    bool has_had_a_job() const { return has_had_a_job_; }
    /// Ends the jobs and then the pool.
    void stop_pool();

private:
    struct Link {
        std::unique_ptr<io::Connection> connection;  ///< Null until a session returns to a successor.
        bool has_spoken = false;
        std::optional<std::string> ticket;  ///< An agent has one, if only an empty one.
        bool closing = false;
        bool is_dismissed = false;  ///< Its beats no longer count, so that one which does not exit is lost in time.
        io::Watch expiry;           ///< Of a link that has yet to speak, or of an agent that its fence has killed.

        Duration silence{};
        Duration without_pulse{};  ///< Since an agent last had a connection for its beats.
        uint64_t repeated = 0;     ///< Packets yet to come that the predecessor has taken in.
        size_t bytes_since_receipt = 0;
        /// While the session is behind: the number of the next packet to send again.
        std::optional<uint64_t> resend_from;
        std::optional<LinkId> pulse;       ///< The agent whose beats this carries.
        std::optional<LinkId> pulse_link;  ///< The other way round.

        bool is_command() const { return has_spoken && !ticket; }
    };

    JournaledCore open_core(const std::optional<JournalContents>& journal);
    Time now();
    void admit(std::unique_ptr<io::Connection> connection);
    void listen_to(LinkId id);
    void receive(LinkId id, const Packet& packet);
    void drop(LinkId id, const std::string& cause);
    void forget(LinkId id);
    void reject(LinkId id, const std::string& cause);
    void refuse(const std::string& peer, const std::string& cause);
    /// Gives the logic a message from the shell.
    void report(const Packet& packet);

    void carry_out(const core::Actions& actions);
    void send(LinkId id, const Packet& packet, std::string& frame);
    void warn(const std::string& text);
    void obey(const Packet& order);
    void disconnect(LinkId id);
    void follow_deadline();
    void begin_exit();
    void exit_when_idle();

    // server_sessions.cpp
    void take_up();
    /// False for a packet that is for the logic. Throws Error.
    bool receive_for_session(LinkId id, const Packet& packet);
    void receive_attach(LinkId id, const io::Attach& attach);
    /// As far as their senders have given the text of their output again.
    void resend(LinkId id);
    void resend_to_all();
    void end_session(LinkId id, const std::string& cause);
    void receive_beat(LinkId id);
    void watch_silence();
    /// Counts one more interval of silence. True once the agent is sure to be dead; see agent/lease.hpp.
    bool is_lost(Link& agent);
    std::string describe_silence() const;
    bool awaits_agents() const;
    void review_return();

    io::EventLoop& loop_;
    BatchSite site_;
    CoordinatorOptions options_;  ///< With what was found at the site.
    Entrance entrance_;
    Launcher launcher_;
    QueueShell queue_;
    std::map<LinkId, Link> links_;
    JournaledCore core_;
    RefusalLimit refusals_;

    Duration watch_interval_;
    WorkClock clock_;
    io::Watch absence_report_;
    io::Watch watch_;
    Duration lease_grace_{};
    std::set<std::string> former_nodes_;
    std::vector<LinkId> awaiting_return_;
    io::Watch last_call_;

    std::optional<Time> deadline_;
    ReviewPace pace_;
    io::Watch tick_;
    bool has_had_a_job_ = false;
    bool exiting_ = false;
};

}  // namespace ductile::daemon
