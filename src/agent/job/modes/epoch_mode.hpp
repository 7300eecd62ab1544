#pragma once

#include <optional>

#include "agent/job/modes/resize_mode.hpp"

namespace ductile::agent {

/// For programs with epochs, whose ranks agree at the gate on the call at which they cross.
class EpochMode : public ResizeMode {
public:
    using ResizeMode::ResizeMode;

    void start(const StartMembers& start) override { start_ranks(job_, start); }
    void hold(const PlannedResize& resize) override;
    void limit(const Limit& limit) override;
    void vet(const Vet& vet) override;
    void commit(int round) override;
    void release(int round) override;
    void greet(pmi::Protocol protocol) override;
    bool is_holding() const override { return round_.has_value(); }
    void close() override { round_.reset(); }

protected:
    using Worlds = std::vector<std::shared_ptr<World>>;

    /// Before the commit. Gives the worlds that members here will enter, in that order. Throws Error.
    virtual Worlds prepare(const PlannedResize& resize) = 0;
    /// After the commit, when the old ranks have been sent `cross`: sends it to the new ones too.
    virtual void wake(const PlannedResize& resize, const Worlds& worlds, const Packet& cross) = 0;

private:
    struct Round {
        PlannedResize resize;
        link::Cross plan;
        Rooms rooms;  ///< Of all nodes, and with their members.
        Worlds worlds;
    };

    std::optional<Round> round_;
};

}  // namespace ductile::agent
