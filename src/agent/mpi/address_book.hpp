#pragma once

// The addresses of a world on more nodes than the fan-out. A fence that brought all to all would cost nodes² bytes,
// and most ranks talk to few others. So each node keeps its own, and fetches another's when a rank first wants one.
//
// A node asks only after a fence that the other has entered, so that one always has the world and the addresses.
//
// Ranks that want all addresses would take nodes² round trips. A node that has asked twice the fan-out of others
// therefore calls a *collection*: a fence among the agents, of which the ranks know nothing. The call spreads over a
// heap of the world's nodes. A collection only saves questions: those that it leaves open are asked all the same.

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/packet.hpp"
#include "io/event_loop.hpp"
#include "pmi/directory.hpp"
#include "protocol/address_messages.hpp"
#include "protocol/stream_messages.hpp"

namespace ductile::agent {

class AddressBook final : public pmi::Directory {
public:
    /// What the books of one job on one node share.
    struct Surroundings {
        io::EventLoop& loop;
        JobId job = 0;
        NodeId self = 0;
        int fan_out = 0;
        /// For a node's answer. Time in which the coordinator does not answer either is not counted.
        Duration patience{};
        std::function<void(NodeId peer, const Packet& packet)> tell;
        std::function<void(const FenceData& part)> send;
        Duration tick = std::chrono::milliseconds(500);  ///< Repeats come after 2, 4 and then every 8 of these.
    };
    /// `node` is a number in the Layout. `cause` is a clause about it.
    using OnFailure = std::function<void(int node, const std::string& cause)>;

    /// `nodes` are in the order of the Layout.
    AddressBook(Surroundings surroundings, std::string world, std::vector<NodeId> nodes, OnFailure on_failure);

    void leave(const std::string& more) override;
    void pass_fence() override;
    void fetch(int node, OnFetched done) override;

    /// The world has ended here. No callback follows, but slower nodes are still served.
    void close();
    bool is_closed() const { return !on_failure_; }

    void handle(const AddressesWanted& wanted) const;
    void handle(const AddressesGiven& given) { take(given.addresses); }
    void handle(const AddressesGone& gone) { give_up(gone.node, "its agent has forgotten that MPI world"); }
    void handle(const AddressesCollected& call) { collect(call.fences); }
    /// False for a fence that is not this book's.
    bool finish_fence(const FenceData& fence);

private:
    struct Question {
        std::vector<OnFetched> waiting;
        int ticks = 0;
        Duration unanswered{};
        bool awaits_echo = false;
    };

    void ask(NodeId node) const;
    void take(NodeAddresses addresses);
    void give_up(NodeId node, const std::string& cause);
    void collect(int fences);
    void spread_call(int fences) const;
    void test_patience(NodeId node, Question& question);
    void keep_ticking();
    void tick();
    int number_of(NodeId node) const;

    const Surroundings around_;
    const std::string world_;
    const std::vector<NodeId> nodes_;
    OnFailure on_failure_;
    NodeAddresses own_;
    int passed_fences_ = 0;
    std::map<NodeId, NodeAddresses> fetched_;
    std::map<NodeId, Question> questions_;
    int asked_since_fence_ = 0;
    std::set<int> collections_;            ///< All that this node has joined.
    std::map<int, int> open_collections_;  ///< With their ticks.
    int echoes_ = 0;
    std::map<std::string, std::function<void(const std::string& parts)>> fences_;
    io::Watch ticking_;
};

}  // namespace ductile::agent
