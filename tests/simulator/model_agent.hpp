#pragma once

#include <map>
#include <string>

#include "link/coupling_messages.hpp"
#include "link/gate.hpp"
#include "model_program.hpp"
#include "model_store.hpp"
#include "passive_job.hpp"
#include "protocol/node_messages.hpp"
#include "protocol/process_messages.hpp"
#include "protocol/stack_messages.hpp"

namespace ductile::sim {

/// An agent without processes or sockets. The agreement on a resize runs through the agent's real Gate.
class ModelAgent {
public:
    ModelAgent(Network& network, std::map<JobId, ModelProgram>& programs, ModelStore::Peers& peers,
               const AgentHello& hello);

    const std::string& node() const { return node_; }
    bool is_alive() const { return is_alive_; }
    const ModelStore& store() const { return store_; }

    void send(const Packet& packet) { network_.send(link_, packet); }
    void sever(Duration silence) { network_.sever(link_, silence); }
    /// A rank has passed its limit.
    void arrive(JobId job, MemberId member, uint64_t call);
    /// A rank has made its checks before a commit.
    void vetted(JobId job, MemberId member, link::Round round);
    /// A rank's process ends, unless it has already.
    void exit(JobId job, MemberId member, int status, bool was_closed = false);

private:
    struct Saving {
        NodeSaved report;
        size_t unsaved = 0;
        bool awaits_verdict = false;
        std::vector<MemberId> saved;
    };
    struct Job {
        bool oversubscribes = false;
        int first_epoch = 0;
        link::Gate gate;
        Mode mode = Mode::in_place;
        SharedSeats seats = share({});
        PlannedResize plan;
        Saving saving;
        std::map<MemberId, Rank*> ranks;
        std::optional<PassiveJob> passive;
    };

    void receive(const Packet& packet);
    void handle(const StartMembers& order, Job& job);
    void keep_world(const Packet& packet);
    void take_stacks(const TakeStacks& order);
    void handle(const KillMember& order, Job& job);
    void handle(const CloseJob& order, Job& job);
    void handle(const Hold& order, Job& job);
    void handle(const Limit& order, Job& job);
    void handle(const Vet& order, Job& job);
    void handle(const Commit& order, Job& job);
    void handle(const Release& order, Job& job);
    void handle(const Inspect& order, Job& job);
    void handle(const PrepareSnapshot& order, Job& job);
    void handle(const HoldForSnapshot& order, Job& job);
    void handle(const SaveSnapshot& order, Job& job);
    void handle(const EndSnapshot& order, Job& job);
    void save(JobId id, MemberId member);
    void deliver(JobId id, const link::Gate::Answers& answers);
    void die();

    Network& network_;
    std::map<JobId, ModelProgram>& programs_;
    std::string node_;
    int slots_;
    LinkId link_;
    ModelStore store_;
    bool is_alive_ = true;
    std::map<JobId, Job> jobs_;
};

}  // namespace ductile::sim
