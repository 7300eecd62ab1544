#pragma once

#include "agent/job/modes/epoch_mode.hpp"

namespace ductile::agent {

/// `--mode in-place`: a rank keeps its process, and enters one world after another.
class InPlaceMode final : public EpochMode {
public:
    using EpochMode::EpochMode;

    bool hear(Member& member, const Packet& packet) override;

private:
    Worlds prepare(const Hold& hold) override;
    void wake(const Hold& hold, const Worlds& worlds, const Packet& cross) override;
    void join_next_world(Member& member);
};

}  // namespace ductile::agent
