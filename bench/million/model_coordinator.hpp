#pragma once

#include <map>
#include <optional>

#include "daemon/journaled_core.hpp"
#include "daemon/switchboard.hpp"
#include "network.hpp"

namespace ductile::million {

/// The real logic, event log, sessions and tree of a private pool, driven as daemon::Links does where nothing fails.
class ModelCoordinator final : public Party, private daemon::Switchboard::Wires {
public:
    ModelCoordinator(Agenda& agenda, const std::string& folder);

    void admit(Party& agent);
    /// Sends the next orders that shape the tree. False when there are none.
    bool arrange();
    /// From a command on the same host.
    void request(const Packet& packet);
    /// When the last command got its answer. Throws Error if it got none, or a failure.
    Span answered() const;
    const PoolState& state() const { return core_.logic().state(); }

private:
    void receive(Party& from, const Packet& packet) override;
    void write(LinkId carrier, const Packet& packet) override { send(*agents_.at(carrier), packet); }
    void sent_last(LinkId /*link*/) override {}

    void receive_relayed(LinkId carrier, const io::Up& up);
    void receive_in_session(daemon::Switchboard::Senders senders, const Packet& packet);
    void carry_out(const core::Actions& actions);
    void review_if_due();
    Time now() const { return Time(std::chrono::duration_cast<Duration>(clock())); }

    daemon::JournaledCore core_;
    daemon::Tree tree_{core::PoolSettings().fan_out};
    daemon::Switchboard switchboard_{*this, core_.sessions(), tree_};
    std::map<LinkId, Party*> agents_;
    std::map<const Party*, LinkId> links_;
    bool will_review_ = false;
    std::optional<Span> answered_;
};

}  // namespace ductile::million
