#pragma once

#include <map>
#include <optional>

#include "agent/job/member.hpp"
#include "agent/node.hpp"
#include "protocol/stream_messages.hpp"

namespace ductile::agent {

/// The standard input of a job's processes on this node; protocol/stream_messages.hpp has the protocol.
class JobInput {
public:
    /// `members` must outlive it.
    JobInput(Node& node, JobId job, std::map<MemberId, Member>& members) : node_(node), job_(job), members_(members) {}

    /// Gives the member the job's input between these positions, and the descriptor for it. Throws Error.
    Descriptor open(Member& member, uint64_t from, uint64_t to = UINT64_MAX);
    /// Where the next rank 0 goes on.
    void handle(const InputRead& read);
    /// False for a message that is not about input. Throws Error.
    bool hear(Member& member, const Packet& packet);

private:
    void serve_heir();

    Node& node_;
    JobId job_;
    std::map<MemberId, Member>& members_;
    std::optional<uint64_t> position_;
    std::optional<MemberId> heir_;  ///< It has become rank 0, and waits for the position.
    bool heir_has_file_ = false;
};

}  // namespace ductile::agent
