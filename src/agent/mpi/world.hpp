#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "agent/mpi/address_book.hpp"
#include "agent/node.hpp"
#include "agent/process/environment.hpp"
#include "base/descriptor.hpp"
#include "pmi/pmi1_engine.hpp"
#include "protocol/process_messages.hpp"
#include "protocol/stream_messages.hpp"

namespace ductile::agent {

struct LocalJob;

/// The part of one MPI world that is on this node, and the launch protocols that serve it.
class World final : private pmi::Host {
public:
    /// What a member needs to call MPI_Init.
    struct Admission {
        Variables variables;
        Descriptor pmi_socket;
        std::string preload;  ///< A library for LD_PRELOAD; may be empty.
    };

    /// `label` is the same on all its nodes. `leaving` is how many of this node's processes will be gone by the time
    /// that it runs. Throws Error.
    World(LocalJob& job, const std::string& label, SharedSeats seats, int leaving);
    ~World();

    const Seats& seats() const { return seats_; }
    bool has(MemberId member) const { return ranks_.contains(member); }
    int rank_of(MemberId member) const { return ranks_.at(member); }
    /// Throws Error.
    Admission admit(MemberId member);
    /// Takes in all that a member has said, so that it is known before its exit is.
    void catch_up(MemberId member);
    /// Does nothing for another world's fence.
    void finish_fence(const FenceData& fence);

private:
    struct PmiSocket {
        Descriptor socket;
        io::Watch readable;
    };

    void rank_logged(const std::string& text) override;
    void rank_began(int rank, pmi::Protocol protocol) override;
    void rank_finalized(int rank) override;
    void rank_aborted(int rank, int code) override;
    void rank_asked_unknown(int rank, const std::string& request) override;
    void exchange(const std::string& tag, int parties, std::string part, OnExchanged done) override;
    pmi::Directory* directory() override;
    pmi::Outside& outside() override;

    void admit_to_pmi1(int rank, Admission& admission);
    void admit_to_pmix(int rank, Admission& admission) const;
    void read_pmi(int rank);
    void write_pmi(int rank, const std::string& line);
    MemberId member_at(int rank) const { return seats_.at(rank).member; }

    LocalJob& job_;
    SharedSeats shared_seats_;
    const Seats& seats_ = *shared_seats_;
    NodeSet nodes_ = node_set_of(seats_);
    bool is_crowded_;  ///< Ranks share cores, and should yield while they wait.
    pmi::Layout layout_;
    std::map<MemberId, int> ranks_;  ///< Of the members on this node.
    std::optional<pmi::Protocol> spoken_;
    std::shared_ptr<AddressBook> addresses_;
    std::optional<pmi::Pmi1Engine> pmi1_;
    std::map<int, PmiSocket> pmi_sockets_;
    std::optional<Scratch::Folder> folder_;
    std::optional<pmi::PmixServer::Namespace> pmix_;
    std::map<std::string, OnExchanged> fences_;  ///< Last, so that libpmix hears of their end before the namespace's.
};

}  // namespace ductile::agent
