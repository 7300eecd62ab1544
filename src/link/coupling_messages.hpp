#pragma once

// Coupled jobs. A *coupling* joins one world of each of two jobs, and ends with the first of them. It consists of an
// intercommunicator, and of a *line* between the two ranks 0 on which they agree when an exchange begins and ends.
//
// These messages pass between a job's rank 0 and the coordinator, only when something has changed or a wait is long.
// `job` and `epoch` name that rank's world. The agent fills them in on the way up, and drops what comes down for
// another world. What comes down does so on a socket of its own, since the rank has not asked for all of it.

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/duration.hpp"
#include "base/record.hpp"

namespace ductile::link {

using CouplingId = int32_t;  ///< Within a pool, from 1.

/// The couplings that are in an exchange, and 0 elsewhere. Rank 0 keeps this in a file that its agent reads.
///
/// The rank enters a coupling here and then looks for a CouplingEnded; the agent passes that on and then looks here.
/// So a peer's death either keeps the exchange from beginning, or is reported as having broken it.
using ExchangeTable = std::array<std::atomic<CouplingId>, 1024>;

/// A job as its peer knows it.
struct PeerName {
    std::string full;
    std::string familiar;  ///< Without the index, within one task of a job array.
    DUCTILE_RECORD("peer_name", full, familiar)

    bool matches(const std::string& name) const { return name == familiar || name == full; }
};

// Rank 0 to the coordinator.

/// The world can be coupled from now on. Comes to the agent with the socket for what comes down, and the table's file.
struct PortOpened {
    int job = 0;
    int epoch = 0;
    std::string port;
    std::string library;  ///< The MPI's name and version.
    DUCTILE_RECORD("port_opened", job, epoch, port, library)
};

struct PortClosed {
    int job = 0;
    int epoch = 0;
    DUCTILE_RECORD("port_closed", job, epoch)
};

/// -> CouplingMade, or JobRefused. It stands until an exchange begins, or the next one for that name comes.
/// A server has no name to give, and only asks to be told when nobody is left to call it.
struct JobSought {
    int job = 0;
    int epoch = 0;
    std::string name;
    int number = 0;
    CouplingId lost = 0;               ///< The coupling with that job whose line has broken, if any.
    std::optional<Duration> patience;  ///< For such a job to be submitted. Without it, there is no limit.
    DUCTILE_RECORD("job_sought", job, epoch, name, number, lost, patience)
};

/// -> WaitNoted, after which it is sent again if the wait goes on. Steps within an exchange are reported so too.
struct JobAwaited {
    int job = 0;
    int epoch = 0;
    int number = 0;    ///< Of the wait.
    std::string name;  ///< Empty unless only that job can end the wait.
    DUCTILE_RECORD("job_awaited", job, epoch, number, name)
};

/// Before and after MPI connects the two worlds, which it does in their first exchange.
struct Connecting {
    int job = 0;
    int epoch = 0;
    CouplingId coupling = 0;
    bool is_done = false;
    DUCTILE_RECORD("connecting", job, epoch, coupling, is_done)
};

/// If the peer in one of them has failed, this job is to fail or recover for that reason. The agent sends it too.
struct ExchangesOpen {
    int job = 0;
    int epoch = 0;
    std::vector<CouplingId> couplings;
    DUCTILE_RECORD("exchanges_open", job, epoch, couplings)
};

/// -> ExchangesWatched. Sent only while they are.
struct ExchangeEnded {
    int job = 0;
    int epoch = 0;
    CouplingId coupling = 0;
    DUCTILE_RECORD("exchange_ended", job, epoch, coupling)
};

// The coordinator to rank 0.

/// For core::JointSuspensions.
struct ExchangesWatched {
    int job = 0;
    int epoch = 0;
    bool is_on = false;
    bool is_answer = false;
    DUCTILE_RECORD("exchanges_watched", job, epoch, is_on, is_answer)
};

/// What has become of a job since the last exchange with it.
struct PeerChanges {
    bool is_new = false;
    bool has_resized = false;
    bool has_recovered = false;
    DUCTILE_RECORD("peer_changes", is_new, has_resized, has_recovered)
};

/// Comes with the line's socket.
struct CouplingMade {
    int job = 0;
    int epoch = 0;
    CouplingId coupling = 0;
    PeerName name;
    PeerChanges changes;
    bool accepts = false;
    std::string port;  ///< Of the side that accepts.
    DUCTILE_RECORD("coupling_made", job, epoch, coupling, name, changes, accepts, port)
};

struct CouplingEnded {
    int job = 0;
    int epoch = 0;
    CouplingId coupling = 0;
    DUCTILE_RECORD("coupling_ended", job, epoch, coupling)
};

struct JobRefused {
    int job = 0;
    int epoch = 0;
    std::string name;
    int number = 0;  ///< That of the JobSought.
    std::string cause;
    DUCTILE_RECORD("job_refused", job, epoch, name, number, cause)
};

struct WaitNoted {
    int job = 0;
    int epoch = 0;
    DUCTILE_RECORD("wait_noted", job, epoch)
};

}  // namespace ductile::link
