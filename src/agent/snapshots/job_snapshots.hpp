#pragma once

#include <functional>
#include <map>
#include <memory>

#include "agent/job/member.hpp"
#include "link/gate.hpp"
#include "protocol/snapshot_messages.hpp"

namespace ductile::agent {

class Restoring;
class Saving;

/// A job's ranks on this node, as they save snapshots and restore one. The pieces belong to the node's PieceStore.
class JobSnapshots {
public:
    /// The parts of the job that this works with. They must outlive it.
    struct Host {
        Node& node;
        JobId job;
        const JobSpec& spec;
        std::map<MemberId, Member>& members;
        link::Gate& gate;
        Time clock_origin;
        /// Sets where rank 0 will go on in the job's standard input.
        std::function<void(uint64_t position)> move_input;
    };

    explicit JobSnapshots(Host host);
    ~JobSnapshots();
    JobSnapshots(const JobSnapshots&) = delete;
    JobSnapshots& operator=(const JobSnapshots&) = delete;

    void handle(const RestoreSnapshot& restore);
    void handle(const HoldForSnapshot& hold);
    void handle(const SaveSnapshot& save);
    void handle(const EndSnapshot& end);
    /// False for a message that is not about snapshots.
    bool hear(Member& member, const Packet& packet);

    bool restores(const Member& member) const { return restoring_ && member.role == Role::founder; }
    /// The member has initialised MPI or ended well, which libductile does only after its Hello.
    void warn_of_plain_program(const Member& member);

private:
    bool is_saving(int number) const;

    Host host_;
    std::unique_ptr<Saving> saving_;
    std::unique_ptr<Restoring> restoring_;
    bool has_warned_ = false;
};

}  // namespace ductile::agent
