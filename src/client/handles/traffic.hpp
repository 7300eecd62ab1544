#pragma once

// MPI cannot be asked whether a message is still on its way, so Ductile counts. Each process keeps one number: the
// messages that it has sent, less the receives that it has posted. Add the receives that are still open, which the
// registry knows, and the sum over all ranks is the number of messages that the program has yet to see.

#include <atomic>
#include <optional>
#include <span>
#include <vector>

#include "client/handles/effect.hpp"
#include "client/handles/handle.hpp"

namespace ductile::client {

/// A message as its receiver sees it.
struct Envelope {
    MPI_Comm comm = MPI_COMM_NULL;
    int source = 0;
    int tag = 0;
};

/// The program's point-to-point messages in this world. Hold the registry's lock, except for the first two calls.
class Traffic {
public:
    /// No handle is stale and no communicator reaches into another job, so a call's handles need no look.
    bool is_plain() const { return is_plain_.load(std::memory_order_relaxed); }
    [[gnu::always_inline]] void count_plainly(const Effect& effect, const Word* arguments, int result) {
        if (!has_happened(effect, arguments, result)) return;
        add(int{has_peer(effect.destination, arguments)} - int{has_peer(effect.source, arguments)});
    }

    /// MPI has just been initialised.
    void begin_world(bool is_shared);
    /// These go around a call. `handles` are the requests or the message that it was given.
    void before(const Effect& effect, std::span<const Word> handles);
    /// Gives what a request or message from this call stands for.
    Operation after(const Effect& effect, const Word* arguments, std::span<const Word> handles, int result);
    /// The parts of those two that plain calls need.
    Operation post(const Effect& effect, const Word* arguments);
    void begin_waiting() { threads_waiting_ += int{is_shared_}; }
    void end_waiting(const Effect& effect, const Word* arguments, std::span<const Word> requests, int result) {
        threads_waiting_ -= int{is_shared_};
        if (has_persistent_requests_ && has_happened(effect, arguments, result)) {
            deactivate_completed(effect, arguments, requests);
        }
    }

    int64_t balance() const { return balance_; }
    /// False once something has happened in this world that could not be counted.
    bool is_exact() const { return is_exact_ && !is_bypassed_; }
    void lose_count() { is_exact_ = false; }
    /// Calls of a function with this effect may go to MPI unseen, in this world and all later ones. Any thread.
    void note_bypass(const Effect& effect) {
        using Kind = Effect::Kind;
        if (effect.is_point_to_point() || (effect.kind >= Kind::take_over && effect.kind <= Kind::free_request))
            is_bypassed_ = true;
    }
    /// While another thread waits for requests, any of them may be freed under the caller's hands.
    bool may_examine_requests() const { return threads_waiting_ == 0; }
    /// Messages on a communicator that reaches into another job are not counted, since only one end is here.
    bool is_counted(MPI_Comm comm) const {
        return !may_reach_other_jobs_ || comm == MPI_COMM_WORLD || stays_in_world(comm);
    }
    /// For those of such communicators that Ductile makes and frees, out of the interceptors' sight.
    void expect_other_jobs();
    static void forget(MPI_Comm comm);

    /// Receives that were freed while open, or cancelled too late without a look at MPI_Test_cancelled.
    struct Discarded {
        int64_t count = 0;
        std::optional<Envelope> latest;
    };
    const Discarded& discarded() const { return discarded_; }
    void forget_discarded() { discarded_ = {}; }
    /// From then on, communicators are probed before they are freed.
    void note_epoch_may_end() { is_ending_ = true; }
    /// One has been freed with a message in it.
    bool has_freed_message() const { return has_freed_message_; }

private:
    static bool has_peer(int position, const Word* arguments) {
        return position != Effect::absent && from_word<int>(arguments[position]) != MPI_PROC_NULL;
    }
    static bool has_taken_effect(int result);
    static bool has_happened(const Effect& effect, const Word* arguments, int result) {
        return (result == MPI_SUCCESS || has_taken_effect(result)) &&
               (effect.flag == Effect::absent || *from_word<int*>(arguments[effect.flag]) != 0);
    }
    void add(int64_t messages) {
        if (is_shared_) {
            balance_.fetch_add(messages, std::memory_order_relaxed);
        } else {
            balance_.store(balance_.load(std::memory_order_relaxed) + messages, std::memory_order_relaxed);
        }
    }

    static bool stays_in_world(MPI_Comm comm);
    /// A persistent request keeps its handle, so only the call's results say that it has finished.
    static void deactivate_completed(const Effect& effect, const Word* arguments, std::span<const Word> requests);
    void start(Word request);
    void cancel(Word request);
    void free_request(Word request);
    void free_comm(MPI_Comm comm);
    void discard(const Operation& receive, const std::optional<MPI_Status>& status);

    std::atomic<int64_t> balance_ = 0;
    std::atomic<bool> is_plain_ = false;
    std::atomic<bool> is_exact_ = false;
    std::atomic<bool> is_bypassed_ = false;
    bool is_shared_ = true;
    bool may_reach_other_jobs_ = false;
    bool has_persistent_requests_ = false;
    bool is_ending_ = false;
    bool has_freed_message_ = false;
    int threads_waiting_ = 0;
    Discarded discarded_;
};

[[gnu::always_inline]] inline Operation Traffic::post(const Effect& effect, const Word* arguments) {
    const bool is_persistent = effect.kind == Effect::Kind::prepare;
    has_persistent_requests_ = has_persistent_requests_ || is_persistent;
    Operation operation{.is_persistent = is_persistent, .is_active = !is_persistent};
    if (!effect.is_point_to_point()) {
        operation.kind = Operation::Kind::other;
        return operation;
    }
    operation.comm = from_word<MPI_Comm>(arguments[effect.comm]);
    const bool sends = has_peer(effect.destination, arguments);
    const bool receives = has_peer(effect.source, arguments);
    if ((!sends && !receives) || !is_counted(operation.comm)) return {};
    if (!is_persistent) add(int{sends} - int{receives});
    operation.kind = receives ? Operation::Kind::receive : Operation::Kind::send;
    return operation;
}

/// A variable, because every MPI_Send reaches it.
extern Traffic traffic;

/// The status of a request that has finished, which stays as it is.
std::optional<MPI_Status> status_of(Word request);
/// The ranks in MPI_COMM_WORLD of `ranks`; MPI_UNDEFINED for a process of another job. Frees `group`.
std::vector<int> world_ranks(MPI_Group group, const std::vector<int>& ranks);
/// Those that messages on `comm` come from and go to.
MPI_Group peer_group(MPI_Comm comm);

}  // namespace ductile::client
