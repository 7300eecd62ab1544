#pragma once

#include <mpi.h>

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "link/coupling_messages.hpp"

namespace ductile::client {

class AgentLink;
class Lines;

/// The intercommunicators from one world to coupled jobs. Rank 0 decides, and the others hear it from there.
///
/// Neither side needs the other to end one: MPI_Comm_free asks nothing of the peer, where MPI_Comm_disconnect would.
class Peers {
public:
    struct Peer {
        link::PeerName name;
        MPI_Comm comm = MPI_COMM_NULL;
        link::PeerChanges changes;
        bool is_exchanging = false;
        bool is_abandoned = false;  ///< An exception has taken this rank out of the exchange.
    };

    /// Local. `world` is Ductile's own.
    Peers(AgentLink& agent, MPI_Comm world);
    ~Peers();

    /// Collective. Without a name it takes any job. Null when the time is up. Throws the same on all ranks.
    const Peer* couple(const std::optional<std::string>& name, std::optional<Duration> limit);
    /// Collective. Throws InputError.
    void uncouple(const std::string& name);
    /// Local. Throws InputError.
    void abandon(const std::string& name) { peers_.at(exchange_with(name)).is_abandoned = true; }
    /// Ends the job if there is one, since its peer would wait for ever.
    void refuse_abandoned_exchange() const;
    /// Local, in an exchange. Shows that the job does not hang.
    void note_step();
    /// Throws InputError unless an exchange with it is open.
    const Peer& in_exchange(const std::string& name) const { return peers_.at(exchange_with(name)); }
    /// The peer of any open exchange, or null.
    const Peer* any_in_exchange() const;
    /// The world is about to end. Throws Error if an exchange is open.
    void close();

private:
    struct Decision;

    link::CouplingId exchange_with(const std::string& name) const;
    void gather(const std::string& call) const;
    Decision decide(const std::optional<std::string>& name, std::optional<Duration> limit);
    void share(Decision& decision) const;
    void connect(const link::CouplingMade& made);
    void release(link::CouplingId id);

    AgentLink& agent_;
    MPI_Comm world_;
    int rank_ = 0;
    std::map<link::CouplingId, Peer> peers_;
    bool has_connected_ = false;
    std::string port_;
    std::unique_ptr<Lines> lines_;  ///< On rank 0, once its port is open.
};

}  // namespace ductile::client
