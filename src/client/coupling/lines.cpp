#include "client/coupling/lines.hpp"

#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>

#include "base/countdown.hpp"
#include "base/error.hpp"
#include "base/posix.hpp"

namespace ductile::client {
namespace {

using link::Line;
using Manner = Line::Manner;

/// Waking from a sleep costs more than a whole exchange with a peer that is there already.
constexpr Duration spinning_time = std::chrono::microseconds(300);
constexpr Duration report_interval = std::chrono::seconds(1);
/// Once a suspension may be pending, for which the peer stands still until it hears of the wait. It then doubles.
constexpr Duration shortest_report_interval = std::chrono::milliseconds(20);
/// For the coordinator to repeat a refusal.
constexpr Duration answering_time = std::chrono::seconds(1);
/// For it to hold the job for a suspension.
constexpr Duration holding_time = std::chrono::seconds(5);
constexpr Duration endless = std::chrono::years(1);

/// As for MPI_Lookup_name. Throws InputError.
Duration lookup_timeout() {
    const std::string setting = variable("DUCTILE_LOOKUP_TIMEOUT").value_or("");
    return setting.empty() ? std::chrono::seconds(30) : setting == "0" ? Duration::zero() : parse_duration(setting);
}

}  // namespace

void Lines::UnmapTable::operator()(link::ExchangeTable* table) const { ::munmap(table, sizeof *table); }

Lines::Lines(AgentLink& agent, const link::PortOpened& port, std::function<void()> idle,
             std::function<void()> roll_call)
    : agent_(agent), idle_(std::move(idle)), roll_call_(std::move(roll_call)) {
    Descriptor file(::memfd_create("ductile-exchanges", MFD_CLOEXEC));
    if (!file || ::ftruncate(file.get(), sizeof *table_) != 0) throw_errno("cannot create the table of exchanges");
    void* memory = ::mmap(nullptr, sizeof *table_, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (memory == MAP_FAILED) throw_errno("cannot map the table of exchanges");
    table_.reset(static_cast<link::ExchangeTable*>(memory));

    auto [ours, theirs] = link::socket_pair(SOCK_STREAM);
    news_ = link::Channel(std::move(ours));
    std::vector<Descriptor> descriptors;
    descriptors.push_back(std::move(theirs));
    descriptors.push_back(std::move(file));
    agent_.tell(port, std::move(descriptors));
}

void Lines::close() { agent_.tell(link::PortClosed{}); }

Lines::Outcome Lines::begin_exchange(const std::optional<std::string>& name, std::optional<Duration> limit) {
    Wait wait{++last_number_, limit ? "" : name.value_or("")};
    // Many short waits in vain are as good an excuse as a long one.
    if (limit) wait.reported -= std::exchange(unreported_wait_, {});
    Outcome outcome = await_peer(name, limit, wait);
    if (outcome.coupling == nullptr) unreported_wait_ = monotonic_now() - wait.reported;
    withdraw_except(nullptr);
    return outcome;
}

void Lines::withdraw_except(const Coupling* kept) {
    for (auto& [id, coupling] : couplings_) {
        if (coupling.exchange == nullptr && &coupling != kept) coupling.line.withdraw();
    }
}

Lines::Outcome Lines::await_peer(const std::optional<std::string>& name, std::optional<Duration> limit, Wait& wait) {
    const std::string sought = name.value_or("");
    const bool only_looks = limit == Duration::zero();
    // Without a limit it calls first, whatever there is to hear.
    if (limit) listen(0);
    // Without the wait, a program that only polls would never get a refusal that is fresh.
    const Time answer_due = wait.began + (drop_refusal(sought) ? answering_time : Duration::zero());
    for (link::CouplingId tried = 0;;) {
        const bool is_late = limit && monotonic_now() - wait.began >= *limit;
        Coupling* coupling = name ? find(*name) : choose_caller();
        if (coupling != nullptr) {
            Line& line = coupling->line;
            // Even when the time is up, one peer that waits already gets its turn.
            const bool has_turn = line.is_asked() && (tried == 0 || tried == coupling->made.coupling);
            if (is_late && !has_turn && !line.is_bound()) {
                if (name && !line.is_asking()) line.knock();
                return {};
            }
            if (!name) {
                tried = last_tried_ = coupling->made.coupling;
                withdraw_except(coupling);
            }
            line.negotiate(!name ? Manner::serving : limit ? Manner::timed : Manner::untimed, roll_call_);
            if (line.has_begun()) {
                if (enter(*coupling)) return {&coupling->made};
                continue;
            }
        } else {
            // A server that only looks has work of its own.
            if (!name && only_looks) return {};
            const std::string refusal = seek(sought, limit && (name || *limit < endless));
            if ((is_late && monotonic_now() >= answer_due) || !refusal.empty()) return {.refusal = refusal};
            if (!name) offer();
        }
        pause(wait, coupling);
    }
}

void Lines::offer() {
    for (auto& [id, coupling] : couplings_) {
        if (coupling.exchange == nullptr) coupling.line.ask(Manner::serving);
    }
}

Lines::Coupling* Lines::find(const std::string& name) {
    const auto found = std::ranges::find_if(couplings_, [&name](const auto& entry) {
        return entry.second.made.name.matches(name) && entry.second.exchange == nullptr;
    });
    return found == couplings_.end() ? nullptr : &found->second;
}

// They take turns, so that a busy client does not shut the others out.
Lines::Coupling* Lines::choose_caller() {
    Coupling* chosen = nullptr;
    for (auto& [id, coupling] : couplings_) {
        const Line& line = coupling.line;
        if (coupling.exchange != nullptr || !(line.is_wanted() || line.is_bound())) continue;
        if (line.is_bound() || line.has_answered()) return &coupling;
        if (chosen == nullptr || (chosen->made.coupling <= last_tried_ && id > last_tried_)) chosen = &coupling;
    }
    return chosen;
}

bool Lines::drop_refusal(const std::string& name) {
    const auto found = searches_.find(name);
    if (found == searches_.end() || found->second.refusal.empty()) return false;
    searches_.erase(found);
    return true;
}

std::string Lines::seek(const std::string& name, bool is_timed) {
    const auto found = searches_.find(name);
    if (found != searches_.end() && found->second.is_timed == is_timed) {
        return found->second.refusal.empty() ? "" : searches_.extract(found).mapped().refusal;
    }
    link::JobSought sought{.name = name, .number = ++last_number_, .lost = lost_.contains(name) ? lost_.at(name) : 0};
    try {
        if (!is_timed) sought.patience = lookup_timeout();
    } catch (const InputError& error) {
        return std::string("DUCTILE_LOOKUP_TIMEOUT is wrong: ") + error.what();
    }
    searches_[name] = {sought.number, is_timed};
    agent_.tell(sought);
    return "";
}

bool Lines::enter(Coupling& coupling) {
    auto* const place = std::ranges::find_if(*table_, [](const auto& entry) { return entry == 0; });
    if (place == table_->end()) throw Error(std::to_string(table_->size()) + " exchanges are open, which is the most");
    *place = coupling.made.coupling;
    coupling.exchange = place;
    listen(0);
    if (!coupling.is_gone()) return true;
    *std::exchange(coupling.exchange, nullptr) = 0;
    listen(0);
    return false;
}

void Lines::end_exchange(link::CouplingId id) {
    Coupling& coupling = couplings_.at(id);
    // Before the goodbye, after which the peer may leave the exchange and die without blame.
    *coupling.exchange = 0;
    coupling.line.say_goodbye();
    for (Wait wait{++last_number_, coupling.made.name.full}; !coupling.line.has_heard_goodbye() && !coupling.is_gone();)
        pause(wait, &coupling);
    if (!coupling.line.has_heard_goodbye()) coupling.line.listen();
    if (coupling.line.has_heard_goodbye()) {
        coupling.exchange = nullptr;
        if (is_watched_) report_end(id);
        return;
    }

    // The coordinator knows the cause, or soon will, and whether this job can recover.
    *coupling.exchange = id;
    agent_.tell(link::ExchangesOpen{.couplings = {id}});
    for (Countdown patience(agent_.welcome().patience); !patience.is_over();) {
        if (link::wait_until(news_.fd(), POLLIN, monotonic_now() + patience.step())) read_news();
    }
    throw Error("the connection to " + coupling.made.name.familiar + " broke during an exchange");
}

// Without an answer the job goes on, and may be suspended a little later than its peer.
void Lines::report_end(link::CouplingId id) {
    agent_.tell(link::ExchangeEnded{.coupling = id});
    is_watched_ = false;
    awaits_answer_ = true;
    for (Countdown patience(holding_time); awaits_answer_ && !patience.is_over();) {
        idle_();
        listen(1);
    }
}

void Lines::note_step() {
    const Time now = monotonic_now();
    if (now - step_reported_ < report_interval) return;
    listen(0);
    if (!std::exchange(is_report_due_, false)) return;
    step_reported_ = now;
    agent_.tell(link::JobAwaited{.number = ++last_number_});
}

void Lines::pause(Wait& wait, Coupling* awaited) {
    const Time now = monotonic_now();
    if (!wait.urgent_since && agent_.page().resize_pending()) wait.urgent_since = now;
    const Duration interval = std::clamp(wait.urgent_since ? wait.reported - *wait.urgent_since : report_interval,
                                         shortest_report_interval, report_interval);
    if (now - wait.reported >= interval && std::exchange(is_report_due_, false)) {
        wait.reported = now;
        agent_.tell(link::JobAwaited{.number = wait.number, .name = wait.name});
    }
    if (now - wait.began < spinning_time)
        return awaited != nullptr && !awaited->is_gone() ? awaited->line.listen() : listen(0);
    idle_();
    listen(1);
}

void Lines::listen(int timeout_ms) {
    watched_.clear();
    for (const auto& [id, coupling] : couplings_)
        watched_.push_back({.fd = coupling.line.is_broken() ? -1 : coupling.line.fd(), .events = POLLIN});
    watched_.push_back({.fd = news_.fd(), .events = POLLIN});
    while (::poll(watched_.data(), watched_.size(), timeout_ms) < 0) {
        if (errno != EINTR) throw_errno("cannot wait for other jobs");
    }
    auto ready = watched_.begin();
    for (auto& [id, coupling] : couplings_) {
        if ((ready++)->revents != 0) coupling.line.listen();
    }
    if (ready->revents != 0) read_news();

    std::erase_if(couplings_, [this](const auto& entry) {
        const auto& [id, coupling] = entry;
        if (!coupling.is_gone() || coupling.exchange != nullptr) return false;
        for (const std::string& name : {coupling.made.name.full, coupling.made.name.familiar}) {
            if (!coupling.has_ended) lost_[name] = id;
            searches_.erase(name);
        }
        ended_.push_back(id);
        return true;
    });
}

void Lines::read_news() {
    while (std::optional<link::Delivery> news = news_.receive()) {
        if (const auto made = news->packet.as<link::CouplingMade>()) {
            couplings_.emplace(made->coupling, Coupling{*made, Line(std::move(news->descriptors.at(0)))});
        } else if (const auto ended = news->packet.as<link::CouplingEnded>()) {
            if (couplings_.contains(ended->coupling)) couplings_.at(ended->coupling).has_ended = true;
            std::erase_if(lost_, [&ended](const auto& lost) { return lost.second == ended->coupling; });
        } else if (const auto refused = news->packet.as<link::JobRefused>()) {
            const auto search = searches_.find(refused->name);
            if (search != searches_.end() && search->second.number == refused->number)
                search->second.refusal = refused->cause;
        } else if (const auto watched = news->packet.as<link::ExchangesWatched>()) {
            is_watched_ = watched->is_on;
            if (watched->is_answer) awaits_answer_ = false;
        } else {
            AgentLink::expect<link::WaitNoted>(*news);
            is_report_due_ = true;
        }
    }
    if (news_.is_closed()) throw Error("the agent of this node has gone");
}

}  // namespace ductile::client
