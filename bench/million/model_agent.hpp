#pragma once

#include <deque>
#include <map>
#include <optional>

#include "agent/tree/relay.hpp"
#include "network.hpp"
#include "protocol/process_messages.hpp"
#include "protocol/resize_messages.hpp"

namespace ductile::million {

/// What each agent would work out from an order about the job. Here that is done once for all, and takes no time.
/// Nodes come and go whole.
class SharedKnowledge {
public:
    struct Start {
        Role role = Role::founder;
        NodeSet nodes;
        std::map<NodeId, MemberSet> members;
    };
    struct Change {
        link::Round round;
        int epoch = 0;
        NodeSet before;
        NodeSet after;
    };

    const Start& start(const Packet& order);
    const Change& change(const Packet& hold);

private:
    std::map<std::string, Start> starts_;  ///< These two are by the order's bytes.
    std::map<std::string, Change> changes_;
    std::map<NodeId, MemberSet> members_;
    NodeSet nodes_;
};

/// A real Relay, with a node that says what a real one would if its ranks and their MPI took no time.
class ModelAgent final : public Party, private agent::Relay::Wires {
public:
    /// Its place in `all` is to be its node's id.
    ModelAgent(Agenda& agenda, Party& coordinator, std::deque<ModelAgent>& all, SharedKnowledge& knowledge, NodeId id)
        : Party(agenda), all_(all), knowledge_(knowledge), id_(id), parent_(&coordinator) {}

    void join(int slots);

private:
    /// A world whose ranks are in MPI_Init.
    struct Entry {
        const NodeSet* nodes = nullptr;
        MemberSet trial_members;
        int fences = 0;
    };

    void receive(Party& from, const Packet& packet) override;
    void to_parent(const Packet& packet) override { send(*parent_, packet); }
    void to_child(agent::Relay::Way way, const Packet& packet) override { send(all_.at(way), packet); }

    void say(const Packet& packet, const NodeSet& among = {});
    void take_place(const Packet& order);
    void obey(const Packet& order);
    void start(const SharedKnowledge::Start& start);
    void hold();
    void cross();
    void enter(const NodeSet& nodes, MemberSet trial_members = {});
    void go_on_entering();

    std::deque<ModelAgent>& all_;
    SharedKnowledge& knowledge_;
    NodeId id_;
    Party* parent_;
    agent::Relay relay_{*this, id_};
    MemberSet members_;
    int epoch_ = 0;
    const SharedKnowledge::Change* change_ = nullptr;
    Entry entry_;
};

}  // namespace ductile::million
