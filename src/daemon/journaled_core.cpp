#include "daemon/journaled_core.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.hpp"
#include "daemon/queue_shell.hpp"
#include "io/session_messages.hpp"
#include "model/pool_state.hpp"
#include "protocol/node_messages.hpp"
#include "protocol/shell_messages.hpp"
#include "protocol/stream_messages.hpp"

namespace ductile::daemon {
namespace {

/// A successor reads this much in well under a second.
constexpr size_t usual_journal_bytes = size_t{1} << 20;
/// One reader that has stopped must not make an agent keep all that other jobs print.
constexpr uint64_t most_withheld_bytes = uint64_t{32} << 20;
constexpr Duration between_compactions = std::chrono::milliseconds(100);
constexpr Duration between_warnings = std::chrono::hours(1);

enum class Step { start, receive, link_closed, tick, open_session, forget_session };
constexpr auto enum_names(Step /*tag*/) {
    return std::array{"start", "receive", "link_closed", "tick", "open_session", "forget_session"};
}

struct KeptPacket {
    std::string kind;
    std::string body;
    DUCTILE_RECORD("packet", kind, body)
};

struct KeptSession {
    std::string token;
    bool is_agent = false;
    bool is_closing = false;
    uint64_t received = 0;
    uint64_t confirmed = 0;
    std::vector<KeptPacket> unconfirmed;
    DUCTILE_RECORD("session", token, is_agent, is_closing, received, confirmed, unconfirmed)
};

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
    std::string text;  ///< A packet's body, a cause, or a token.
    Duration wall_time{};
    int64_t events = 0;   ///< In the event log before this.
    uint64_t digest = 0;  ///< Of what the logic did. A successor that does otherwise must not go on.
    DUCTILE_RECORD("entry", step, time, link, kind, text, wall_time, events, digest)
};

struct JournaledCore::Checkpoint {
    std::string logic;
    Time time{};
    Duration wall_time{};
    LinkId next_link = 0;
    int64_t events = 0;
    std::map<LinkId, KeptSession> sessions;
    std::vector<KeptPacket> open_orders;
    DUCTILE_RECORD("checkpoint", logic, time, wall_time, next_link, events, sessions, open_orders)
};

Duration time_since_1970() {
    return std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch());
}

JournaledCore::JournaledCore(io::PoolFolder pool, Charter charter, OnTrouble on_trouble)
    : pool_(std::move(pool)),
      charter_(std::move(charter)),
      on_trouble_(std::move(on_trouble)),
      log_(pool_.events_path(), charter_.options.log_limit),
      next_link_(first_connection) {}

JournaledCore::JournaledCore(io::PoolFolder pool, const JournalContents& journal, OnTrouble on_trouble)
    : JournaledCore(std::move(pool), journal.charter, std::move(on_trouble)) {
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
    Entry entry{.step = Step::receive, .time = now, .link = from, .kind = packet.kind()};
    std::optional<Output> output = packet.as<Output>();
    if (output) output->text.clear();
    entry.text = output ? Packet(*output).body() : packet.body();
    return enter(std::move(entry), output ? &packet : nullptr);
}

core::Actions JournaledCore::link_closed(LinkId link, const std::string& cause, Time now) {
    return enter({.step = Step::link_closed, .time = now, .link = link, .text = cause});
}

core::Actions JournaledCore::tick(Time now) { return enter({.step = Step::tick, .time = now}); }

void JournaledCore::open_session(LinkId link, const std::string& token) {
    enter({.step = Step::open_session, .time = time_, .link = link, .text = token});
}

void JournaledCore::forget_session(LinkId link) {
    if (sessions_.contains(link)) enter({.step = Step::forget_session, .time = time_, .link = link});
}

Session* JournaledCore::session(LinkId link) {
    const auto found = sessions_.find(link);
    return found == sessions_.end() ? nullptr : &found->second;
}

std::optional<LinkId> JournaledCore::find_session(const std::string& token) const {
    const auto found = std::ranges::find_if(sessions_, [&](const auto& entry) { return entry.second.token == token; });
    return found == sessions_.end() ? std::nullopt : std::optional(found->first);
}

core::Actions JournaledCore::enter(Entry entry, const Packet* output) {
    // Time that is not the logic's must not be taken for time that it has seen.
    const bool is_timed = entry.step != Step::open_session && entry.step != Step::forget_session;
    entry.wall_time = is_timed ? time_since_1970() : wall_time_;
    entry.events = log_.count();
    core::Actions actions = apply(entry, output);
    const bool keeps_journal = !charter_.options.settings.is_private;
    if (keeps_journal) {
        entry.digest = digest_of(actions);
        write_journal(entry);
    }
    write_events(actions, entry.events);
    tend_log();
    if (keeps_journal) compact_journal();
    for (core::Action& action : actions) {
        if (output != nullptr && action.packet.is<Output>()) action.packet = *output;
    }
    return actions;
}

core::Actions JournaledCore::apply(const Entry& entry, const Packet* output) {
    core::Actions actions;
    if (entry.step == Step::start) actions = logic_.start(entry.time);
    if (entry.step == Step::tick) actions = logic_.tick(entry.time);
    if (entry.step == Step::open_session) sessions_[entry.link].token = entry.text;
    if (entry.step == Step::forget_session) end_session(entry.link);
    if (entry.step == Step::link_closed) {
        end_session(entry.link);
        actions = logic_.link_closed(entry.link, entry.text, entry.time);
    }
    if (entry.step == Step::receive) {
        const Packet packet(entry.kind, entry.text);
        actions = logic_.receive(entry.link, packet, entry.time);
        if (Session* from = session(entry.link); from != nullptr && ++from->received == 1) {
            from->is_agent = packet.is<AgentHello>();
        }
        if (entry.link == shell_link) {
            const auto is_answered = [&](const Packet& order) { return failure_of(order, "")->kind() == entry.kind; };
            const auto order = std::ranges::find_if(open_orders_, is_answered);
            if (order != open_orders_.end()) open_orders_.erase(order);
        }
    }
    time_ = entry.time;
    wall_time_ = entry.wall_time;
    next_link_ = std::max(next_link_, entry.link + 1);
    note_sent(actions, session(entry.link), output);
    return actions;
}

void JournaledCore::end_session(LinkId link) {
    auto ended = sessions_.extract(link);
    if (!ended) return;
    owes_checkpoint_ = owes_checkpoint_ || ended.mapped().withheld_bytes() > 0;
    ended.mapped().give_up_text();
}

void JournaledCore::note_sent(const core::Actions& actions, Session* from, const Packet* output) {
    for (const core::Action& action : actions) {
        std::shared_ptr<Session::Outgoing> shared;
        if (action.packet.is<Output>() && from != nullptr) {
            shared = std::make_shared<Session::Outgoing>(
                Session::Outgoing{output != nullptr ? *output : action.packet, output == nullptr});
            // Without a journal there is no successor to send it to.
            if (journal_ || output == nullptr)
                from->relayed.push_back({from->received - 1, from->relayed_bytes, shared});
            from->relayed_bytes += shared->packet.body().size();
            owes_checkpoint_ = owes_checkpoint_ || from->withheld_bytes() > most_withheld_bytes;
        }
        for (const LinkId link : action.to) {
            if (Session* to = session(link); to != nullptr && !to->is_closing) {
                if (!shared) shared = std::make_shared<Session::Outgoing>(Session::Outgoing{action.packet});
                to->unconfirmed.push_back(shared);
            }
            if (link != shell_link) continue;
            if (failure_of(action.packet, "")) open_orders_.push_back(action.packet);
            const auto unwanted = action.packet.as<Disconnect>();
            Session* ended = unwanted ? session(unwanted->link) : nullptr;
            if (ended == nullptr) continue;
            ended->is_closing = true;
            // A reader that is far behind may stay so for hours, and its job's agents need not.
            size_t unread = 0;
            for (const auto& sent : ended->unconfirmed) unread += sent->packet.body().size();
            owes_checkpoint_ = owes_checkpoint_ || unread > 2 * io::bytes_per_receipt;
        }
    }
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
    const size_t slack = std::min(usual_journal_bytes, static_cast<size_t>(charter_.options.log_limit));
    if (journal_ && !owes_checkpoint_ && journal_->size() < 2 * journal_->checkpoint_size() + slack) return;
    if (logic_.state().stopped || time_ < next_compaction_) return;
    next_compaction_ = time_ + between_compactions;
    if (std::ranges::any_of(sessions_, [](const auto& entry) { return entry.second.awaits_text(); })) return;

    Checkpoint checkpoint{logic_.checkpoint(), time_, wall_time_, next_link_, log_.count()};
    for (const Packet& order : open_orders_) checkpoint.open_orders.push_back({order.kind(), order.body()});
    for (const auto& [link, live] : sessions_) {
        KeptSession& kept = checkpoint.sessions[link];
        kept = {live.token, live.is_agent, live.is_closing, live.received, live.confirmed};
        for (const auto& sent : live.unconfirmed)
            kept.unconfirmed.push_back({sent->packet.kind(), sent->packet.body()});
    }
    try {
        journal_.emplace(pool_, charter_, checkpoint);
    } catch (const Error& error) {
        give_up_journal(error.what());
    }
    owes_checkpoint_ = false;
    for (auto& [link, live] : sessions_) live.relayed.clear();
}

void JournaledCore::restore(const Packet& packet) {
    const std::optional<Checkpoint> checkpoint = packet.as<Checkpoint>();
    if (!checkpoint) binary::throw_garbled();
    logic_.restore(checkpoint->logic);
    time_ = checkpoint->time;
    wall_time_ = checkpoint->wall_time;
    next_link_ = checkpoint->next_link;
    log_.expect(checkpoint->events);
    for (const auto& [kind, body] : checkpoint->open_orders) open_orders_.emplace_back(kind, body);
    for (const auto& [link, kept] : checkpoint->sessions) {
        Session& live = sessions_[link];
        live = {kept.token, kept.is_agent, kept.is_closing, kept.received, kept.confirmed};
        for (const auto& [kind, body] : kept.unconfirmed) {
            live.unconfirmed.push_back(std::make_shared<Session::Outgoing>(Session::Outgoing{Packet(kind, body)}));
        }
    }
}

}  // namespace ductile::daemon
