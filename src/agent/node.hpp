#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/binding/binder.hpp"
#include "agent/binding/gpu_claims.hpp"
#include "agent/mpi/scratch.hpp"
#include "agent/mpi/shared_topology.hpp"
#include "agent/snapshots/piece_store.hpp"
#include "base/packet.hpp"
#include "io/event_loop.hpp"
#include "pmi/pmix_server.hpp"
#include "protocol/spawn_messages.hpp"

namespace ductile::agent {

/// What the jobs on a node share. The costly parts are made when they are first needed, so an idle agent is small.
class Node {
public:
    /// The ways to the rest of the pool.
    class Pool {
    public:
        virtual void send(const Packet& packet, const NodeSet& among) = 0;
        virtual void tell(NodeId peer, const Packet& packet) = 0;

    protected:
        ~Pool() = default;
    };
    using DropJob = std::function<void(JobId job, const std::string& cause)>;

    Node(io::EventLoop& its_loop, const Scratch& its_scratch, std::vector<int> warnings, Pool& pool, DropJob drop_job)
        : loop(its_loop),
          scratch(its_scratch),
          warning_signals(std::move(warnings)),
          pool_(pool),
          drop_job_(std::move(drop_job)) {}

    io::EventLoop& loop;
    const Scratch& scratch;
    const std::vector<int> warning_signals;  ///< They announce an eviction, and ranks must survive them.
    std::string name;                        ///< As the coordinator calls it.
    NodeId id = 0;
    int fan_out = 0;                   ///< Of the pool's tree.
    Duration silence_timeout{};        ///< After which the pool counts a node as lost.
    std::optional<PieceStore> pieces;  ///< It is there before any job.
    Descriptor early_look;

    /// To the coordinator. If all nodes `among` give such an answer now, it waits for theirs on its way, to be merged.
    void send(const Packet& packet, const NodeSet& among = {}) const { pool_.send(packet, among); }
    /// To another agent, by the shortest way in the tree. The coordinator's logic never sees it. It is lost where the
    /// tree changes meanwhile or the coordinator is away, so it must be safe to repeat.
    void tell(NodeId peer, const Packet& packet) const { pool_.tell(peer, packet); }

    /// Gives the number for a question to the coordinator.
    CallId expect_answer(std::function<void(const CallAnswered&)> on_answer);
    void handle(const CallAnswered& answer);
    void handle(const RankSought& sought);
    void handle(const ForgetWorld& forget);

    /// Frees the CPUs and GPUs that are left to a job, such as those of processes that it never got to start.
    void forget_job(JobId job);
    /// They stay taken while another process stands for the same member.
    void release_cpus(JobId job, const Seat& seat);

    /// All 0 if the topology cannot be read, which then costs only the ranks that are to start here.
    Hardware hardware();
    GpuClaims& gpus();

    /// These throw Error.
    Binder& binder();
    pmi::PmixServer& pmix();

private:
    void fetch(const pmi::Outside::Participant& target, pmi::PmixServer::OnFetched done);

    Pool& pool_;
    DropJob drop_job_;  ///< For an exception in a call from a job's PMIx clients.
    std::optional<Binder> binder_;
    std::optional<GpuClaims> gpus_;
    std::optional<pmi::PmixServer> pmix_;
    CallId last_call_ = 0;
    std::map<CallId, std::function<void(const CallAnswered&)>> calls_;
};

/// As the node `here` sees it.
pmi::Layout layout_of(const std::string& world, const Seats& seats, const std::string& here, int universe);

}  // namespace ductile::agent
