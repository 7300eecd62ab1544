#pragma once

#include <set>

#include "agent/coupling/coupling_relay.hpp"
#include "agent/files/job_files.hpp"
#include "agent/job/job_streams.hpp"
#include "agent/job/map_files.hpp"
#include "agent/job/member.hpp"
#include "agent/job/pool_requests.hpp"
#include "agent/job/reporter.hpp"
#include "agent/job/stack_taker.hpp"
#include "agent/job/start_queue.hpp"
#include "agent/mpi/address_books.hpp"
#include "agent/mpi/shared_topology.hpp"
#include "link/gate.hpp"

namespace ductile::agent {

class ResizeMode;
class Restoring;
class Saving;

/// One job's part on a node. The other files of this folder change it, each for one side of its life.
struct LocalJob {
    LocalJob(Node& its_node, OpenJob opening, io::Callback its_on_closed);
    ~LocalJob();

    Member* find(MemberId member);
    bool is_here(const Seat& seat) const { return seat.node == node.name; }
    int threads() const { return spec.shape.threads > 0 ? spec.shape.threads : 1; }
    bool restores(const Member& member) const { return restoring && member.role == Role::founder; }

    /// To the coordinator, after the reports that have been gathered.
    void send(const Packet& packet, const NodeSet& among = {});
    /// `cause` continues the sentence "rank 2 on node1 ...". Only a member's first failure counts.
    void fail(MemberId member, int status, const std::string& cause, bool is_fault = false);
    /// Once for each topic.
    void warn(const std::string& topic, const std::string& text);
    /// The member has initialised MPI or ended well, which libductile does only after its Hello.
    void warn_of_plain_program(const Member& member);
    void signal_ranks(int signal) const;

    /// Stops the counters of the members here that compute, and gives the highest.
    uint64_t hold(link::Round round);
    void carry_out(const link::Gate::Answers& answers);

    void set_world(SharedSeats world) {
        seats = std::move(world);
        nodes = node_set_of(*seats);
    }
    /// Throws Error.
    void stage_map(int its_epoch, const Seats& world) { map.stage(map_of(spec.name, its_epoch, world, threads())); }
    /// Only warns, since it comes after a commit.
    void publish_map();

    Node& node;
    JobId id;
    JobSpec spec;
    Variables environment;
    Time clock_origin;
    int universe;
    int epoch;                      ///< The latest that was committed.
    SharedSeats seats = share({});  ///< Of that epoch.
    NodeSet nodes;                  ///< Of those.
    std::optional<Birth> birth;
    std::string world_prefix = ductile::world_prefix(id, spec);
    std::optional<pmi::Protocol> protocol;  ///< Both are offered while it is not known.
    std::set<std::string> warned_topics;

    std::shared_ptr<pmi::Outside> pool_requests = make_pool_requests(*this);
    MapFiles map{node.scratch};
    SharedTopology topology{node.scratch, node.early_look};
    JobFiles files{*this};
    AddressBooks addresses;
    std::map<MemberId, Member> members;
    link::Gate gate;
    std::unique_ptr<Saving> saving;
    std::unique_ptr<Restoring> restoring;
    JobStreams streams{*this};
    Reporter reporter{*this};
    StackTaker stacks{*this};
    CouplingRelay couplings{*this};
    StartQueue starts{node.loop, [this] { reporter.flush(); }};
    std::unique_ptr<ResizeMode> mode;
    io::Watch step_counting;
    io::Watch stopped_ranks;

    bool has_named_cause = false;  ///< libductile has said why the job fails, so the ranks have no last words.
    bool is_closing = false;
    io::Callback on_closed;  ///< Is called from the loop when nothing of the job is left, and may destroy it.
    io::Watch closing;
    io::Watch last_words;
};

/// Gives a message of the coordinator's to the part of the job that it concerns. False if it is not one of a job's.
bool obey(LocalJob& job, const Packet& packet);
/// Answers the libductile in a rank. Throws Error.
void hear_rank(LocalJob& job, Member& member, const Packet& packet);

link::Roster roster_of(const Seats& seats);

}  // namespace ductile::agent
