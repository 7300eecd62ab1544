#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "daemon/journaled_core.hpp"
#include "daemon/launcher.hpp"
#include "io/session_messages.hpp"

namespace ductile::daemon {

/// A coordinator's connections. It keeps their sessions going, also those of a predecessor, and gives up silent nodes.
class Links {
public:
    class Owner {
    public:
        virtual Time now() = 0;
        /// Gives a message to the logic. Throws Error.
        virtual core::Actions take(LinkId link, const Packet& packet) = 0;
        virtual void carry_out(const core::Actions& actions) = 0;
        virtual void refuse(const std::string& peer, const std::string& cause) = 0;
        /// One may have spoken, returned or closed.
        virtual void links_changed() = 0;

    protected:
        ~Owner() = default;
    };

    /// `watch_silence` must be called once in each `interval`.
    Links(io::EventLoop& loop, Owner& owner, JournaledCore& core, Launcher& launcher, const CoordinatorOptions& options,
          Duration interval)
        : loop_(loop), owner_(owner), core_(core), launcher_(launcher), options_(options), interval_(interval) {}

    void admit(std::unique_ptr<io::Connection> connection);
    /// For a successor: awaits the sessions of the journal.
    void take_up();
    /// A session gets what is in its queue instead.
    void send(LinkId id, const Packet& packet);
    void warn_commands(const std::string& text);
    /// Once what it has been sent has gone out.
    void disconnect(LinkId id);
    void disconnect_all();

    void watch_silence();
    /// No node is lost within the silence timeout and this much more.
    void extend_grace(Duration extra) { grace_ = std::max(grace_, options_.settings.silence_timeout + extra); }

    bool empty() const { return links_.empty(); }
    bool has(LinkId id) const { return links_.contains(id); }
    /// Whether a session, or an agent's, has yet to return to this successor.
    bool awaits_return(bool of_agents) const;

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
        uint64_t sent = 0;                 ///< Of its session's packets.
        std::optional<LinkId> pulse;       ///< The agent whose beats this carries.
        std::optional<LinkId> pulse_link;  ///< The other way round.

        bool is_command() const { return has_spoken && !ticket; }
    };

    void listen_to(LinkId id);
    void receive(LinkId id, const Packet& packet);
    /// False for a packet that is for the logic. Throws Error.
    bool receive_for_session(LinkId id, const Packet& packet);
    void receive_attach(LinkId id, const io::Attach& attach);
    void receive_beat(LinkId id);
    /// Sends a session's queue, up to a payload that its sender has yet to give again.
    void flush(LinkId id);
    void flush_all();
    void end_session(LinkId id, const std::string& cause);
    void close(LinkId id);
    void drop(LinkId id, const std::string& cause);
    void forget(LinkId id);
    void reject(LinkId id, const std::string& cause);
    /// Counts one more interval of silence. True once the agent is sure to be dead; see agent/lease.hpp.
    bool is_lost(Link& agent);
    std::string describe_silence() const;

    io::EventLoop& loop_;
    Owner& owner_;
    JournaledCore& core_;
    Launcher& launcher_;
    const CoordinatorOptions& options_;
    Duration interval_;
    Duration grace_{};
    std::map<LinkId, Link> links_;
};

}  // namespace ductile::daemon
