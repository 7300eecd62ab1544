#pragma once

#include <map>
#include <optional>

#include "agent/files/job_files.hpp"
#include "agent/job/job_input.hpp"
#include "agent/job/job_worlds.hpp"
#include "agent/job/map_files.hpp"
#include "agent/job/member.hpp"
#include "agent/snapshots/job_snapshots.hpp"
#include "link/gate.hpp"

namespace ductile::agent {

/// What the parts of a LocalJob share.
struct JobState {
    JobState(Node& its_node, OpenJob opening);

    Member* find(MemberId member);
    bool is_here(const Seat& seat) const { return seat.node == node.name(); }
    int threads() const { return spec.shape.threads > 0 ? spec.shape.threads : 1; }

    void report(const Member& member, Milestone milestone) const;
    /// `cause` continues the sentence "rank 2 on node1 ...". Only a member's first failure counts.
    void fail(MemberId member, int status, const std::string& cause);
    void signal_ranks(int signal) const;
    void carry_out(const link::Gate::Answers& answers);

    /// Throws Error.
    void stage_map(int its_epoch, const Seats& seats);
    /// Only warns, since it comes after a commit.
    void publish_map();

    Node& node;
    JobId id;
    JobSpec spec;
    Variables environment;
    Time clock_origin;
    int epoch;  ///< The latest that was committed.
    bool is_closing = false;
    std::optional<JobSpawned> birth;

    JobWorlds worlds;
    MapFiles map{node.scratch()};
    JobFiles files{node, id, spec, [this](MemberId member, const std::string& cause) { fail(member, 1, cause); }};
    std::map<MemberId, Member> members;
    link::Gate gate;
    JobSnapshots snapshots{{node, id, spec, members, gate, clock_origin, [this](uint64_t position) {
                                input.handle({id, position});
                            }}};
    JobInput input{node, id, members};
};

link::Roster roster_of(const Seats& seats);

}  // namespace ductile::agent
