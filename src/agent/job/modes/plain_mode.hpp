#pragma once

#include <map>

#include "agent/job/modes/passive_mode.hpp"

namespace ductile::agent {

/// The activations that start plain processes. A new one starts at the Release that follows the commit.
class PlainMode final : public PassiveMode {
public:
    using PassiveMode::PassiveMode;

    void start(const StartMembers& start) override;
    void hold(const Hold& hold) override;
    void commit(int round) override;
    void release(int round) override;
    void adapt(const Member& member, io::ChildSpec& child, Variables& variables) const override;
    void member_ending(const Member& member, MemberExited& exit) override;

private:
    using Processes = std::vector<Binder::Process>;

    void run(const Seats& seats, Role role);
    void run_batch(const Seats& seats, Role role, Processes& unbound);
    void warn(Member& leaver);

    int count_ = 0;       ///< The processes of the whole job.
    int slots_each_ = 0;  ///< Of a process on this node.
    std::map<MemberId, io::Watch> warned_;
};

}  // namespace ductile::agent
