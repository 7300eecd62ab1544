#pragma once

#include "agent/job/modes/epoch_mode.hpp"

namespace ductile::agent {

/// `--mode handover`: each old process passes its data, as descriptors of shared memory, to its successor.
class HandoverMode final : public EpochMode {
public:
    using EpochMode::EpochMode;

    bool hear(Member& member, const Packet& packet) override;

private:
    /// Successors have been started in their worlds already.
    Worlds prepare(const Hold& /*hold*/) override { return {}; }
    void wake(const Hold& hold, const Worlds& worlds, const Packet& cross) override;
    void bequeath(Member& member, const link::HandOver& hand_over);
};

}  // namespace ductile::agent
