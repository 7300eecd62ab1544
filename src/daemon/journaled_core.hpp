#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/coordinator.hpp"
#include "daemon/journal.hpp"
#include "daemon/pool_log.hpp"
#include "daemon/sessions.hpp"

namespace ductile::daemon {

Duration time_since_1970();

/// core::Coordinator with its books: the event log and, in a shared pool, the journal.
///
/// The logic is deterministic. So whatever it takes in is written to the journal before anything follows from it, and
/// a successor that feeds it the same is where this one was, amid a resize too, and owes each session the same packets.
class JournaledCore {
public:
    /// Told of a book that cannot be written. Jobs are worth more than those, so the pool goes on.
    using OnTrouble = std::function<void(const std::string& text)>;

    /// For a new pool, whose first call is `start`.
    JournaledCore(io::PoolFolder pool, PoolSetup setup, OnTrouble on_trouble);
    /// Takes up a pool, and adds to its event log what is missing there. Throws Error.
    JournaledCore(io::PoolFolder pool, const JournalContents& journal, OnTrouble on_trouble);

    /// As core::Coordinator's. The events among the actions have been written, and what is for a session is in its
    /// queue.
    core::Actions start(Time now);
    core::Actions receive(LinkId from, const Packet& packet, Time now);
    core::Actions receive_merged(const NodeSet& from, const Packet& packet, Time now);
    core::Actions link_closed(LinkId link, const std::string& cause, Time now);
    core::Actions tick(Time now);
    const core::Coordinator& logic() const { return logic_; }

    LinkId new_link() { return next_link_++; }
    void open_session(LinkId link, const std::string& token);
    void forget_session(LinkId link);
    Sessions& sessions() { return sessions_; }

    /// Of the last entry: the logic's time, and the time since 1970.
    Time time() const { return time_; }
    Duration wall_time() const { return wall_time_; }
    /// What the logic has asked of the batch scheduler, and still waits for.
    const std::vector<Packet>& open_orders() const { return open_orders_; }

private:
    struct Entry;
    struct Checkpoint;

    /// `whole` is the message of which the entry has the head.
    core::Actions enter(Entry entry, const Packet* whole = nullptr);
    core::Actions apply(const Entry& entry, const Packet* whole = nullptr);
    void write_journal(const Entry& entry);
    void write_events(const core::Actions& actions, int64_t first);
    void tend_log();
    void note_log_failure(const std::string& cause);
    void give_up_journal(const std::string& cause);
    void compact_journal();
    void restore(const Packet& packet);

    io::PoolFolder pool_;
    PoolSetup setup_;
    OnTrouble on_trouble_;
    core::Coordinator logic_{setup_.options.settings};
    PoolLog log_;
    bool log_has_failed_ = false;
    std::optional<JournalWriter> journal_;
    Time next_warning_{};
    Time next_compaction_{};

    Time time_{};
    Duration wall_time_{};
    LinkId next_link_;
    Sessions sessions_;
    std::vector<Packet> open_orders_;
};

}  // namespace ductile::daemon
