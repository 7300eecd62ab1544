#pragma once

// MPI cannot be asked whether a message is still on its way, so Ductile counts. Each process keeps one number: the
// messages that it has sent, less the receives that it has posted. Add the receives that are still open, which the
// ledger knows, and the sum over all ranks is the number of messages that the program has yet to see.

#include <atomic>
#include <optional>
#include <span>

#include "client/handles/effect.hpp"
#include "client/handles/handle_table.hpp"

namespace ductile::client {

/// A message as its receiver sees it.
struct Envelope {
    MPI_Comm comm = MPI_COMM_NULL;
    int source = 0;
    int tag = 0;
};

/// The program's point-to-point messages in this world. Hold the ledger's lock, except for the first two calls.
class Traffic {
public:
    /// Whether a blocking send or receive needs nothing but `count_plainly`.
    bool is_plain() const { return is_plain_.load(std::memory_order_relaxed); }
    void count_plainly(const Effect& effect, const Word* arguments, int result) {
        if (result != MPI_SUCCESS && !has_taken_effect(result)) return;
        add(int{has_peer(effect.destination, arguments)} - int{has_peer(effect.source, arguments)});
    }

    /// MPI has just been initialised.
    void begin_world(bool is_shared);
    /// These go around a call. `handles` are the requests or the message that it was given.
    void before(const Effect& effect, std::span<const Word> handles);
    /// Gives what a request or message from this call stands for.
    Operation after(const Effect& effect, const Word* arguments, std::span<const Word> handles, int result);

    int64_t balance() const { return balance_; }
    /// False once something has happened in this world that could not be counted.
    bool is_exact() const { return is_exact_ && !is_bypassed_; }
    void lose_count() { is_exact_ = false; }
    /// Calls of a function with this effect may go to MPI unseen, in this world and all later ones. Any thread.
    void note_bypass(const Effect& effect) {
        using enum Effect::Kind;
        if (effect.is_point_to_point() || (effect.kind >= take_over && effect.kind <= free_request))
            is_bypassed_ = true;
    }
    /// While another thread waits for requests, any of them may be freed under the caller's hands.
    bool may_examine_requests() const { return threads_waiting_ == 0; }
    /// Messages on a communicator that reaches into another job are not counted, since only one end is here.
    bool is_counted(MPI_Comm comm) const;

    /// Receives that were freed while open, or cancelled too late without a look at MPI_Test_cancelled.
    struct Discarded {
        int64_t count = 0;
        std::optional<Envelope> latest;
    };
    const Discarded& discarded() const { return discarded_; }
    void forget_discarded() { discarded_ = {}; }

private:
    static bool has_peer(int position, const Word* arguments) {
        return position != Effect::absent && from_word<int>(arguments[position]) != MPI_PROC_NULL;
    }
    static bool has_taken_effect(int result);
    void add(int64_t messages) {
        if (is_shared_) {
            balance_.fetch_add(messages, std::memory_order_relaxed);
        } else {
            balance_.store(balance_.load(std::memory_order_relaxed) + messages, std::memory_order_relaxed);
        }
    }

    Operation post(const Effect& effect, const Word* arguments);
    void start(Word request);
    void cancel(Word request);
    void free_request(Word request);
    void discard(const Operation& receive, const std::optional<MPI_Status>& status);
    void expect_other_jobs();

    std::atomic<int64_t> balance_ = 0;
    std::atomic<bool> is_plain_ = false;
    std::atomic<bool> is_exact_ = false;
    std::atomic<bool> is_bypassed_ = false;
    bool is_shared_ = true;
    bool may_reach_other_jobs_ = false;
    bool has_persistent_requests_ = false;
    int threads_waiting_ = 0;
    Discarded discarded_;
};

/// A variable, because every MPI_Send reaches it.
extern Traffic traffic;

/// The status of a request that has finished, which stays as it is.
std::optional<MPI_Status> status_of(Word request);
/// The ranks in MPI_COMM_WORLD of `ranks`; MPI_UNDEFINED for a process of another job. Frees `group`.
std::vector<int> world_ranks(MPI_Group group, const std::vector<int>& ranks);
/// Those that messages on `comm` come from and go to.
MPI_Group peer_group(MPI_Comm comm);

}  // namespace ductile::client
