#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "core/spawn/caller.hpp"
#include "core/spawn/ended_peers.hpp"
#include "core/spawn/joint_suspension.hpp"
#include "core/spawn/peer_losses.hpp"
#include "core/spawn/peer_waits.hpp"
#include "protocol/coupling_messages.hpp"

namespace ductile::core {

/// Introduces the worlds that call ductile_couple to each other, and tells each when the other has gone.
///
/// Unlike one of `Connections`, a coupling holds up no resize. Exchanges pass unseen here: only when a job fails is its
/// peer asked whether one was open.
class Couplings {
public:
    using CouplingId = link::CouplingId;

    struct Search {
        link::JobSought sought;
        Time since;
    };
    /// A world whose port is open.
    struct Part {
        link::PortOpened opened;
        std::string node;
        std::map<std::string, Search> searches;
    };
    struct Coupling {
        JobId acceptor = 0;
        JobId connector = 0;
        enum class Step { unused, connecting, connected } step = Step::unused;
        Time since{};

        JobId other(JobId job) const { return job == acceptor ? connector : acceptor; }
    };
    /// A job as it was when its peer last connected to it.
    struct Sighting {
        int first_epoch = 0;
        int epoch = 0;
        int size = 0;
    };
    struct State {
        std::map<JobId, Part> parts;
        CouplingId last_coupling = 0;
        std::map<CouplingId, Coupling> couplings;
        std::map<std::pair<JobId, JobId>, Sighting> sightings;  ///< By the one that saw, and the one seen.
        PeerLosses::State losses;
        PeerWaits::State waits;
        JointSuspensions::State suspensions;
    };

    Couplings(Context& context, Jobs& jobs, EndedPeers& ended, State& state)
        : context_(context),
          jobs_(jobs),
          ended_(ended),
          state_(state),
          waits_(context, jobs, state.waits),
          losses_(context, jobs, state.losses),
          suspensions_(context, jobs, state.suspensions) {}

    /// False for a message that is not one of these.
    bool receive(const std::string& node, const Packet& packet);
    bool has_port(const std::string& port) const;
    /// The coordinator has been away, and has held MPI up.
    void note_return();
    /// Must see each job that has ended before that job is forgotten.
    void review();

private:
    void open(const std::string& node, const link::PortOpened& opened);
    void hear(Part& part, const link::PortClosed& closed);
    void hear(Part& part, const link::JobSought& sought);
    void hear(Part& part, const link::JobAwaited& awaited);
    void hear(Part& part, const link::Connecting& connecting);
    void hear(Part& part, const link::ExchangeEnded& ended);
    void hear(const LineOffered& offered);
    void hear(const LineFailed& failed);
    void hear(const link::ExchangesOpen& open);

    bool is_ready(JobId job) const;
    std::optional<CouplingId> coupling_of(JobId one, JobId other) const;
    link::PeerName name_for(JobId caller, JobId peer) const;
    Acquaintances acquaintances() const;
    link::CouplingMade describe(CouplingId id, JobId job) const;
    /// Couples the two jobs if it can, or says why it never will.
    std::optional<std::string> pursue(const Part& part, const Search& search);
    bool is_spared_refusal(JobId job, const Search& search) const;
    void refuse(Part& part, const std::string& name, const std::string& cause);
    void end_coupling(CouplingId id);
    void end_part(JobId job);
    void review_parts();
    void review_connecting();

    Context& context_;
    Jobs& jobs_;
    EndedPeers& ended_;
    State& state_;
    PeerWaits waits_;
    PeerLosses losses_;
    JointSuspensions suspensions_;
};

}  // namespace ductile::core
