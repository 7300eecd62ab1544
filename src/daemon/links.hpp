#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "daemon/arranger.hpp"
#include "daemon/journaled_core.hpp"
#include "daemon/launcher.hpp"
#include "io/session_messages.hpp"

namespace ductile::daemon {

/// A coordinator's connections. It keeps their sessions going, also those of a predecessor, and gives up silent nodes.
class Links final : private Switchboard::Wires {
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
    void send(const std::vector<LinkId>& ids, const Packet& packet);
    void tell(NodeId node, const Packet& packet) { switchboard_.pass_sideways({node, packet}); }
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
        std::unique_ptr<io::Connection> connection;  ///< Null for a session that is away, or has a parent.
        bool has_spoken = false;
        std::optional<std::string> ticket;  ///< An agent has one, if only an empty one.
        bool closing = false;
        std::optional<NodeId> node;
        bool has_left_parent = false;
        bool has_beaten_since_dismissal = false;
        bool has_hung_up = false;  ///< On its heartbeats, in a way that only the end of its process explains.
        io::Watch expiry;          ///< Of a link that has yet to speak, or of an agent that its fence has killed.

        Duration silence{};
        Duration without_pulse{};          ///< Since an agent last had a connection for its beats.
        std::optional<LinkId> pulse;       ///< The agent whose beats this carries.
        std::optional<LinkId> pulse_link;  ///< The other way round.

        bool is_command() const { return has_spoken && !ticket; }
    };

    void write(LinkId carrier, const Packet& packet) override;
    void sent_last(LinkId id) override { close(id); }

    void listen_to(LinkId id);
    void note_closed(LinkId id, const std::string& cause);
    /// These five throw Error.
    void receive(LinkId id, const Packet& packet);
    void receive_relayed(LinkId carrier, const io::Up& up);
    void receive_in_session(Switchboard::Senders senders, const Packet& packet);
    void receive_aside(const Packet& packet);
    void receive_attach(LinkId id, const io::Attach& attach);
    /// Gives a packet to the logic.
    void deliver(LinkId id, const Packet& packet);
    void resume(Session& session, LinkId carrier, const io::Attach& attach);
    void receive_beat(LinkId id);
    std::string name_of(NodeId node) const;
    bool is_away(LinkId id) const;
    bool has_pulse(const Link& agent) const { return agent.pulse_link && has(*agent.pulse_link); }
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
    std::unordered_map<LinkId, Link> links_;
    io::Watch flush_;
    Tree tree_{options_.settings.fan_out};
    Switchboard switchboard_{*this, core_.sessions(), tree_};
    Arranger arranger_{loop_, tree_, switchboard_, [this] { return launcher_.awaits_any(); }};
};

}  // namespace ductile::daemon
