#include "daemon/journaled_core.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.hpp"
#include "core/state/checkpoint_codec.hpp"
#include "daemon/queue_shell.hpp"
#include "protocol/shell_messages.hpp"

namespace ductile::daemon {
namespace {

/// A successor reads this much in well under a second.
constexpr size_t usual_journal_bytes = size_t{1} << 20;
constexpr Duration between_compactions = std::chrono::milliseconds(100);
constexpr Duration between_warnings = std::chrono::hours(1);

enum class Step { start, receive, link_closed, tick, open_session, forget_session, receive_merged };
constexpr auto enum_names(Step /*tag*/) {
    return std::array{"start", "receive", "link_closed", "tick", "open_session", "forget_session", "receive_merged"};
}

uint64_t digest_of(const core::Actions& actions) {
    uint64_t digest = 0;
    const auto mix = [&digest](uint64_t number) { digest = digest * 1'000'003 + number; };
    for (const core::Action& action : actions) {
        std::ranges::for_each(action.to, mix);
        mix(std::hash<std::string>{}(action.packet.kind()));
        mix(std::hash<std::string>{}(action.packet.body()));
    }
    return digest;
}

}  // namespace

struct JournaledCore::Entry {
    Step step = Step::tick;
    Time time{};
    LinkId link = 0;
    std::string kind;
    std::string text;  ///< The body of a message's head, a cause, or a token.
    uint64_t payload_size = 0;
    Duration wall_time{};
    int64_t events = 0;   ///< In the event log before this.
    uint64_t digest = 0;  ///< Of what the logic did. A successor that does otherwise must not go on.
    NodeSet nodes;        ///< In place of the link, for a merged answer.
    DUCTILE_RECORD("entry", step, time, link, kind, text, payload_size, wall_time, events, digest, nodes)
};

struct JournaledCore::Checkpoint {
    std::string logic;
    Time time{};
    Duration wall_time{};
    LinkId next_link = 0;
    int64_t events = 0;
    Sessions::Saved sessions;
    std::vector<SavedPacket> open_orders;
};

Duration time_since_1970() {
    return std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch());
}

JournaledCore::JournaledCore(io::PoolFolder pool, PoolSetup setup, OnTrouble on_trouble)
    : pool_(std::move(pool)),
      setup_(std::move(setup)),
      on_trouble_(std::move(on_trouble)),
      log_(pool_.events_path(), setup_.options.log_limit),
      next_link_(first_connection) {}

JournaledCore::JournaledCore(io::PoolFolder pool, const JournalContents& journal, OnTrouble on_trouble)
    : JournaledCore(std::move(pool), journal.setup, std::move(on_trouble)) {
    try {
        restore(journal.entries.front());
        for (auto packet = journal.entries.begin() + 1; packet != journal.entries.end(); ++packet) {
            const std::optional<Entry> entry = packet->as<Entry>();
            if (!entry) binary::throw_garbled();
            const core::Actions actions = apply(*entry);
            if (digest_of(actions) != entry->digest) throw Error("this program does not act as the one that wrote it");
            write_events(actions, entry->events);
        }
    } catch (const Error& error) {
        throw_unusable_journal(pool_, error.what());
    }
    journal_.emplace(pool_, journal);
    tend_log();
}

core::Actions JournaledCore::start(Time now) { return enter({.step = Step::start, .time = now}); }

core::Actions JournaledCore::receive(LinkId from, const Packet& packet, Time now) {
    return enter({Step::receive, now, from, packet.kind(), head_of(packet).body(), payload_size(packet)}, &packet);
}

core::Actions JournaledCore::receive_merged(const NodeSet& from, const Packet& packet, Time now) {
    return enter(
        {.step = Step::receive_merged, .time = now, .kind = packet.kind(), .text = packet.body(), .nodes = from});
}

core::Actions JournaledCore::link_closed(LinkId link, const std::string& cause, Time now) {
    return enter({.step = Step::link_closed, .time = now, .link = link, .text = cause});
}

core::Actions JournaledCore::tick(Time now) { return enter({.step = Step::tick, .time = now}); }

void JournaledCore::open_session(LinkId link, const std::string& token) {
    enter({.step = Step::open_session, .time = time_, .link = link, .text = token});
}

void JournaledCore::forget_session(LinkId link) {
    if (sessions_.at(link) != nullptr) enter({.step = Step::forget_session, .time = time_, .link = link});
}

core::Actions JournaledCore::enter(Entry entry, const Packet* whole) {
    // Time that is not the logic's must not be taken for time that it has seen.
    const bool is_timed = entry.step != Step::open_session && entry.step != Step::forget_session;
    entry.wall_time = is_timed ? time_since_1970() : wall_time_;
    entry.events = log_.count();
    core::Actions actions = apply(entry, whole);
    const bool keeps_journal = !setup_.options.settings.is_private;
    if (keeps_journal) {
        entry.digest = digest_of(actions);
        write_journal(entry);
    }
    write_events(actions, entry.events);
    tend_log();
    if (keeps_journal) compact_journal();
    return actions;
}

core::Actions JournaledCore::apply(const Entry& entry, const Packet* whole) {
    core::Actions actions;
    if (entry.step == Step::start) actions = logic_.start(entry.time);
    if (entry.step == Step::tick) actions = logic_.tick(entry.time);
    if (entry.step == Step::open_session) sessions_.open(entry.link, entry.text);
    if (entry.step == Step::forget_session || entry.step == Step::link_closed) sessions_.end(entry.link);
    if (entry.step == Step::link_closed) actions = logic_.link_closed(entry.link, entry.text, entry.time);
    if (entry.step == Step::receive_merged) {
        actions = logic_.receive_merged(entry.nodes, {entry.kind, entry.text}, entry.time);
        sessions_.note_received(entry.nodes);
    }
    if (entry.step == Step::receive) {
        const Packet head(entry.kind, entry.text);
        actions = logic_.receive(entry.link, head, entry.time);
        const bool is_replay = whole == nullptr;
        std::shared_ptr<Payload> payload;
        if (entry.payload_size > 0) payload = std::make_shared<Payload>(Payload{is_replay ? head : *whole, is_replay});
        sessions_.note_received(entry.link, head, std::move(payload), journal_ || is_replay);
        if (entry.link == shell_link) {
            const auto is_answered = [&](const Packet& order) { return failure_of(order, "")->kind() == entry.kind; };
            const auto order = std::ranges::find_if(open_orders_, is_answered);
            if (order != open_orders_.end()) open_orders_.erase(order);
        }
    }
    time_ = entry.time;
    wall_time_ = entry.wall_time;
    next_link_ = std::max(next_link_, entry.link + 1);
    sessions_.note_sent(actions, logic_.state());
    for (const auto& [links, packet] : actions) {
        if (links.front() == shell_link && failure_of(packet, "")) open_orders_.push_back(packet);
    }
    return actions;
}

void JournaledCore::write_journal(const Entry& entry) {
    if (!journal_) return;
    if (logic_.state().stopped) {
        journal_.reset();
        return JournalWriter::remove(pool_);
    }
    try {
        if (journal_->size() > max_journal_bytes) throw Error("the journal has reached 1 GiB without a checkpoint");
        journal_->append(entry);
    } catch (const Error& error) {
        give_up_journal(error.what());
    }
}

/// One that lacks entries is worse than none.
void JournaledCore::give_up_journal(const std::string& cause) {
    journal_.reset();
    JournalWriter::remove(pool_);
    if (time_ < next_warning_) return;
    next_warning_ = time_ + between_warnings;
    on_trouble_(cause + "; the pool goes on, but until that is over its jobs would not survive its coordinator");
}

void JournaledCore::write_events(const core::Actions& actions, int64_t first) {
    int64_t number = first;
    for (const core::Action& action : actions) {
        if (action.to.front() != log_link) continue;
        try {
            log_.write(number++, action.packet);
        } catch (const Error& error) {
            note_log_failure(error.what());
        }
    }
}

void JournaledCore::tend_log() {
    try {
        log_.tend(logic_.state(), time_);
    } catch (const Error& error) {
        note_log_failure(error.what());
    }
}

void JournaledCore::note_log_failure(const std::string& cause) {
    if (std::exchange(log_has_failed_, true)) return;
    on_trouble_(cause + "; the pool goes on, but its event log is incomplete");
}

void JournaledCore::compact_journal() {
    const size_t slack = std::min(usual_journal_bytes, static_cast<size_t>(setup_.options.log_limit));
    if (journal_ && !sessions_.needs_saving() && journal_->size() < 2 * journal_->checkpoint_size() + slack) return;
    if (logic_.state().stopped || time_ < next_compaction_) return;
    next_compaction_ = time_ + between_compactions;
    std::optional<Sessions::Saved> sessions = sessions_.save();
    if (!sessions) return;

    Checkpoint checkpoint{logic_.checkpoint(), time_, wall_time_, next_link_, log_.count(), std::move(*sessions)};
    for (const Packet& order : open_orders_) checkpoint.open_orders.emplace_back(order.kind(), order.body());
    std::string bytes;
    core::checkpoint::save(bytes, checkpoint);
    try {
        journal_.emplace(pool_, setup_, Packet("checkpoint", std::move(bytes)));
    } catch (const Error& error) {
        give_up_journal(error.what());
    }
}

void JournaledCore::restore(const Packet& packet) {
    std::string_view bytes = packet.body();
    const auto checkpoint = core::checkpoint::load<Checkpoint>(bytes);
    logic_.restore(checkpoint.logic);
    time_ = checkpoint.time;
    wall_time_ = checkpoint.wall_time;
    next_link_ = checkpoint.next_link;
    log_.expect(checkpoint.events);
    for (const auto& [kind, body] : checkpoint.open_orders) open_orders_.emplace_back(kind, body);
    sessions_.restore(checkpoint.sessions);
}

}  // namespace ductile::daemon
