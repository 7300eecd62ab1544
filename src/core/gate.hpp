#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "link/page.hpp"
#include "model/ids.hpp"

namespace ductile::core {

/// One node's side of the agreement on a resize (model/resize_messages.hpp), for one job. It sets the limits in the
/// ranks' pages, and decides what a rank hears when it arrives at its limit. Steps of another round change nothing.
class Gate {
public:
    struct Answers {
        std::vector<MemberId> pass;   ///< These are sent link::Pass,
        std::vector<MemberId> cross;  ///< these link::Cross,
        bool arrived = false;         ///< and the coordinator Arrived.
    };

    /// Stops the counters of this node's members of the present epoch, and gives the highest. Ranks that wait in an
    /// earlier round go on waiting in this one. A page must live until its member is told to cross or is forgotten.
    uint64_t hold(int round, std::map<MemberId, link::Page*> pages);
    Answers limit(int round, uint64_t calls);
    Answers commit(int round);
    Answers release(int round);
    /// Like `release`, but also after the commit, which a snapshot can take back.
    Answers lift(int round);

    /// A rank has sent link::Arrive.
    Answers arrive(MemberId member, uint64_t call);
    /// Its process has ended.
    void forget(MemberId member);

    int round() const { return round_; }
    /// Whether `round` has been held, and neither committed nor released.
    bool is_undecided(int round) const;
    bool is_waiting(MemberId member) const { return waiting_.contains(member); }

private:
    enum class Phase { open, held, limited, committed };

    void set_limits(uint64_t calls);
    Answers answer_waiting();

    Phase phase_ = Phase::open;
    int round_ = 0;
    uint64_t limit_ = 0;
    bool has_reported_arrival_ = false;
    std::map<MemberId, link::Page*> pages_;  ///< Of the members that the round still holds.
    std::map<MemberId, uint64_t> waiting_;   ///< The call at which each waits for an answer.
};

}  // namespace ductile::core
