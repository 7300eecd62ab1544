#pragma once

#include <map>
#include <optional>
#include <set>

#include "link/page.hpp"
#include "link/round.hpp"
#include "network.hpp"
#include "protocol/planned_resize.hpp"
#include "protocol/process_messages.hpp"

namespace ductile::sim {

class ModelAgent;

struct Rank {
    enum class State { starting, ready, computing, waiting, crossing, finished, left, gone };

    MemberId member = 0;
    MemberId identity = 0;
    int group = 0;
    Role role = Role::founder;
    ModelAgent* agent = nullptr;
    link::Page page;
    State state = State::starting;
    bool is_passive = false;
    bool is_stalled = false;
    uint64_t activity = 0;
};

/// What a scenario or a seed may choose about a program.
struct Behaviour {
    Duration step = std::chrono::milliseconds(500);  ///< On one rank.
    int scales_to = 1;                               ///< Ranks beyond these add no speed.
    Duration pause = std::chrono::milliseconds(100);
    bool listens = false;
    std::string obstacle;   ///< What its ranks find before a commit.
    bool works_on = false;  ///< Ranks that cross or have left first have long work of their own.
    bool saves = true;
    int crashes_at = 0;          ///< The size at which it cannot start.
    bool syncs = false;          ///< It calls ductile_sync in place of ductile_should_resize.
    std::vector<int> exchanges;  ///< The couplings in whose exchanges it is when it is closed.
    DUCTILE_RECORD("behaviour", step, scales_to, pause, listens, obstacle, works_on, saves, crashes_at, syncs,
                   exchanges)
};

/// The ranks of one job, on all nodes. They run in lock step, at most one call apart, and a crossing ends only when
/// all have joined it, as over MPI.
class ModelProgram {
public:
    ModelProgram(Network& network, JobId job, Behaviour behaviour);

    Rank& start(const StartMembers& order, const Seat& seat, int first_epoch, ModelAgent& agent);
    /// One that has no epochs. It exits with `stop_status` once it has been made to leave.
    Rank& start_passive(const Seat& seat, ModelAgent& agent, int stop_status);
    /// The agent answers a rank that waits at its limit, or wakes a newcomer.
    void pass(MemberId member);
    void vet(MemberId member, link::Round round);
    void cross(MemberId member, const PlannedResize& plan);
    /// Gives the call at which it has.
    uint64_t save(MemberId member, int snapshot);
    int constants_of(MemberId member, int snapshot) { return constants_.try_emplace(member, snapshot).first->second; }
    void leave(MemberId member);

    /// Has the work end at the next call that no rank has made.
    void finish();
    /// For the check that ranks cross at the call that the log names.
    void expect_crossing(int round, uint64_t call) { crossing_calls_[round] = call; }

    std::map<MemberId, Rank>& ranks() { return ranks_; }
    /// Leavers, couriers and trial ranks, which may share a slot with another process of their job.
    std::set<MemberId>& slot_sharers() { return slot_sharers_; }
    Behaviour& behaviour() { return behaviour_; }

private:
    void step();
    void step_passive(Rank& rank, int stop_status);
    void report_vetted(Rank& rank, link::Round round);
    void compute();
    void call_sync();
    void call_should_resize(Rank& rank);
    bool are_all(const Seats& seats, Rank::State state) const;
    void enter(int epoch, Seats world);

    Network& network_;
    JobId job_;
    Behaviour behaviour_;
    std::map<MemberId, Rank> ranks_;
    std::set<MemberId> slot_sharers_;
    int epoch_ = -1;  ///< Until its founders all run.
    int first_epoch_ = -1;
    Seats world_;
    Time epoch_began_{};
    Time last_count_{};
    uint64_t earlier_steps_ = 0;
    std::optional<uint64_t> total_steps_;
    std::optional<PlannedResize> plan_;
    std::map<int, uint64_t> crossing_calls_;  ///< By round.
    std::map<int, uint64_t> saving_calls_;    ///< By snapshot.
    std::map<MemberId, int> constants_;
    bool is_stepping_ = false;
    bool has_arrived_in_sync_ = false;  ///< Rank 0 has, and the others wait for its word.
};

}  // namespace ductile::sim
