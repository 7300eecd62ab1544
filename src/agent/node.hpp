#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/binding/binder.hpp"
#include "agent/mpi/scratch.hpp"
#include "agent/snapshots/piece_store.hpp"
#include "base/packet.hpp"
#include "io/event_loop.hpp"
#include "pmi/pmix_server.hpp"
#include "protocol/spawn_messages.hpp"

namespace ductile::agent {

/// What the jobs on a node share. The costly parts are made when they are first needed, so an idle agent is small.
class Node {
public:
    using Send = std::function<void(const Packet&)>;
    /// For an exception in a call from a job's PMIx clients.
    using DropJob = std::function<void(JobId job, const std::string& cause)>;

    Node(io::EventLoop& loop, const Scratch& scratch, std::vector<int> warning_signals, Send send, DropJob drop_job)
        : loop_(loop),
          scratch_(scratch),
          warning_signals_(std::move(warning_signals)),
          send_(std::move(send)),
          drop_job_(std::move(drop_job)) {}

    io::EventLoop& loop() const { return loop_; }
    const Scratch& scratch() const { return scratch_; }
    /// The signals that announce an eviction, which ranks must survive.
    const std::vector<int>& warning_signals() const { return warning_signals_; }
    /// As the coordinator calls it.
    const std::string& name() const { return name_; }
    void set_name(std::string name) { name_ = std::move(name); }

    /// To the coordinator.
    void send(const Packet& packet) const { send_(packet); }

    /// Gives the number for a question to the coordinator.
    CallId expect_answer(std::function<void(const CallAnswered&)> on_answer);
    void handle(const CallAnswered& answer);
    void handle(const RankSought& sought);
    void handle(const ForgetWorld& forget);

    /// Comes before any job. `listening_address` is as in PieceStore::Surroundings.
    void open_store(std::function<std::string()> listening_address) {
        pieces_.emplace(PieceStore::Surroundings{loop_, name_, send_, std::move(listening_address)});
    }
    PieceStore& pieces() { return pieces_.value(); }

    /// Frees the cores that are left to a job, such as those of processes that it never got to start.
    void forget_job(JobId job) {
        if (binder_) binder_->remove_job(job);
    }

    /// These throw Error.
    Binder& binder();
    pmi::PmixServer& pmix();
    pmi::Layout layout_of(const std::string& world, const Seats& seats, int universe) const;

private:
    void fetch(const pmi::Outside::Participant& target, pmi::PmixServer::OnFetched done);

    io::EventLoop& loop_;
    const Scratch& scratch_;
    std::vector<int> warning_signals_;
    Send send_;
    DropJob drop_job_;
    std::string name_;
    std::optional<Binder> binder_;
    std::optional<pmi::PmixServer> pmix_;
    std::optional<PieceStore> pieces_;
    CallId last_call_ = 0;
    std::map<CallId, std::function<void(const CallAnswered&)>> calls_;
};

}  // namespace ductile::agent
