#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "client/coupling/peers.hpp"
#include "client/data/tracked_data.hpp"
#include "client/session/agent_link.hpp"
#include "client/session/communicators.hpp"
#include "client/session/crossing_mode.hpp"
#include "client/verifying/witness.hpp"

namespace ductile::client {

/// This process's part in the job, from ductile_init to ductile_finalize. A call at the wrong time throws InputError
/// and changes nothing; a failure that other ranks would wait on ends the job.
class Session {
public:
    static void create(int thread_level);
    /// Throws InputError before `create`.
    static Session& get();
    static bool is_mpi_up();

    /// The whole of ductile_should_resize while nothing is pending: false means that `should_resize` must be asked.
    static bool passes_freely() {
        link::Page* page = counting_page;
        if (page == nullptr) return false;
        const uint64_t call = page->calls.load(std::memory_order_relaxed) + 1;
        if (call == 1) {
            announce_data_once();
            review_data();
        }
        page->calls.store(call);
        return call <= page->limit.load();
    }
    bool should_resize();
    bool resize_pending() const;
    bool sync();
    bool next_epoch();
    void finalize();

    /// Null without `ductile run`. Throws InputError once the rank has left or finalised.
    AgentLink* agent() const;
    int event_socket() const;
    double time() const { return to_seconds(monotonic_now() - clock_origin_); }
    bool has_left() const { return has_left_; }
    bool is_leaving();

    /// These throw InputError before the first epoch.
    int epoch() const;
    bool is_fresh() const;
    int member_id() const;
    int previous_rank() const;
    /// And these whenever MPI is down.
    MPI_Comm group_comm(const char* group);
    MPI_Comm newcomers_intercomm();
    MPI_Comm group_intercomm(const char* other);
    const link::Roster& roster() const;
    Peers& peers();
    /// One has begun or ended. While any is open, calls of ductile_should_resize do not count.
    void note_exchanges();
    const link::Roster& previous_roster() const { return previous_roster_; }

    const char* group_name() const;
    /// The index of the group of that name; for null, of the caller's. Throws InputError.
    int find_group(const char* name) const;

private:
    enum class Phase {
        before_first_epoch,
        computing,
        agreed,    ///< On a resize or a suspension, which the next ductile_next_epoch carries out.
        finished,  ///< The work has ended, and MPI is still up.
        left,
        finalized
    };

    explicit Session(int thread_level);
    void set_phase(Phase phase);
    bool is_over() const { return phase_ >= Phase::finished; }
    void require_started() const;
    void require_membership() const;
    void require_mpi() const;
    void begin_alone();
    void found();
    /// For a resize whose verdict was postponed until the end of the epoch. True if it is committed.
    bool vet_at_last();
    /// Otherwise the next epoch has the same world, with the messages that are in it.
    bool go_on();
    bool cross();
    bool suspend();
    void begin_epoch(const link::Roster& roster, const link::Running& times, bool is_fresh);
    /// Nothing if the call is to give 0.
    std::optional<link::Vet> arrive(uint64_t call);
    /// Acts on what `arrive` gave. True when the epoch is to end.
    bool agree(const std::optional<link::Vet>& order_to_vet);
    bool obey(link::Delivery answer);
    bool repeat_agreement();
    bool is_exchanging() const { return peers_ && peers_->any_in_exchange() != nullptr; }
    /// Gives the answer of a call that is made in an exchange.
    bool put_off_resize();
    void leave_peers();

    /// Not null exactly while the phase is `computing`, unless `witness_` counts the calls or an exchange is open.
    static inline link::Page* counting_page = nullptr;

    int thread_level_;
    AgentLink* agent_;
    std::atomic<Phase> phase_{Phase::before_first_epoch};
    bool has_left_ = false;
    bool is_suspended_ = false;
    bool is_fresh_ = false;
    Time clock_origin_ = monotonic_now();
    link::Member self_;
    int epoch_ = -1;
    link::Roster previous_roster_;
    Communicators communicators_;
    std::optional<Peers> peers_;
    std::optional<Time> put_off_since_;  ///< By one exchange, or by several in a row.

    std::unique_ptr<CrossingMode> crossing_;
    std::unique_ptr<Witness> witness_;  ///< Under `ductile verify`.
    std::optional<link::Cross> plan_;
    std::optional<link::Round> postponed_round_;  ///< `plan_` is not committed yet.
    /// The program may have handed in its results, so it cannot go on.
    std::atomic<bool> knows_it_leaves_{false};
    /// An epoch has ended with messages in this world. A program that has forgotten them must not end in silence.
    bool owes_receives_ = false;
    Time arrived_{};
    int repeats_ = 0;

    /// What stands in for the agent's page and events when there is none.
    link::Page own_page_;
    std::pair<Descriptor, Descriptor> own_events_;
};

}  // namespace ductile::client
