#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "link/page.hpp"
#include "link/round.hpp"

namespace ductile::link {

/// One node's side of the agreement on a resize or a snapshot, for one job. It sets the limits in the
/// ranks' pages, and decides what a rank hears when it arrives at its limit. Steps of another round change nothing.
class Gate {
public:
    using MemberId = int;

    /// What to send, to members and then to the coordinator.
    struct Answers {
        std::vector<MemberId> pass;
        std::vector<MemberId> vet;
        std::vector<MemberId> cross;
        std::optional<Arrival> arrived;
        std::optional<std::string> vetted;  ///< The obstacle, or empty.
    };

    /// Stops the counters of this node's members of the present epoch, and gives the highest. The round before
    /// must be decided. A page must live until its member is told to cross or is forgotten.
    uint64_t hold(Round round, std::map<MemberId, Page*> pages);
    Answers limit(Round round, uint64_t calls);
    Answers vet(Round round);
    Answers commit(Round round);
    Answers release(Round round);

    /// A rank has sent link::Arrive.
    Answers arrive(MemberId member, uint64_t call);
    /// A rank has sent link::Vetted. After ductile_sync that can be before this node has had Limit or Vet.
    Answers vetted(MemberId member, Round round, const std::string& obstacle);
    /// Its process has ended.
    void forget(MemberId member);

    Round round() const { return round_; }
    /// Whether `round` has been held, and neither committed nor released.
    bool is_undecided(Round round) const;
    bool is_waiting(MemberId member) const { return waiting_.contains(member) || vetted_.contains(member); }

private:
    enum class Phase { open, held, limited, vetting, committed };

    void set_limits(uint64_t calls);
    std::optional<Arrival> note_arrival(bool is_in_sync);
    std::optional<std::string> verdict() const;

    Phase phase_ = Phase::open;
    Round round_;
    uint64_t limit_ = 0;
    std::optional<Arrival> reported_;
    std::string obstacle_;
    std::map<MemberId, Page*> pages_;       ///< Of the members that the round still holds.
    std::map<MemberId, uint64_t> waiting_;  ///< The call at which each waits for an answer.
    std::set<MemberId> vetted_;             ///< These wait for the verdict.
};

}  // namespace ductile::link
