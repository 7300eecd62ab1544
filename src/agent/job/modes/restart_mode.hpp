#pragma once

#include "agent/job/modes/passive_mode.hpp"

namespace ductile::agent {

/// `--mode restart`: the agent asks the program to stop. It agrees to a resize only when that request can do no harm.
class RestartMode final : public PassiveMode {
public:
    using PassiveMode::PassiveMode;

    void start(const StartMembers& start) override;
    void hold(const Hold& hold) override;
    void commit(int round) override;
    void release(int /*round*/) override {}
    void adapt(const Member& member, io::ChildSpec& child, Variables& variables) const override;
    void member_ending(const Member& member, MemberExited& exit) override;

private:
    bool withdraw_stop_file(bool is_last);

    bool has_stop_file_ = false;  ///< This agent has made it.
    io::Watch stop_polling_;
};

}  // namespace ductile::agent
