#pragma once

#include <poll.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/session/agent_link.hpp"
#include "link/coupling_messages.hpp"
#include "link/line.hpp"

namespace ductile::client {

/// Rank 0's part in the couplings of one world: it finds peers, and decides when exchanges begin and end.
class Lines {
public:
    /// `idle` is called in every wait, and `roll_call` returns when all ranks have answered. Throws Error.
    Lines(AgentLink& agent, const link::PortOpened& port, std::function<void()> idle, std::function<void()> roll_call);
    /// The world is about to end, and no exchange is open.
    void close();

    struct Outcome {
        const link::CouplingMade* coupling = nullptr;  ///< Null when the time is up, or there is a refusal.
        std::string refusal;
    };
    /// Waits for the job of that name, or without one for any. Throws Error.
    Outcome begin_exchange(const std::optional<std::string>& name, std::optional<Duration> limit);
    /// Waits for the peer to do the same. If that dies first, so does this job. Throws Error.
    void end_exchange(link::CouplingId id);
    /// The program has made a step in an exchange, where its agent counts none. Throws Error.
    void note_step();
    /// The couplings that have ended since the last call.
    std::vector<link::CouplingId> take_ended() { return std::exchange(ended_, {}); }

private:
    struct Coupling {
        link::CouplingMade made;
        link::Line line;
        bool has_ended = false;
        std::atomic<link::CouplingId>* exchange = nullptr;  ///< Its place in the table, during an exchange.

        bool is_gone() const { return has_ended || line.is_broken(); }
    };
    struct Search {
        int number = 0;
        bool is_timed = false;
        std::string refusal;
    };
    struct Wait {
        int number = 0;
        std::string name;  ///< As in link::JobAwaited.
        Time began = monotonic_now();
        Time reported = began;
        std::optional<Time> urgent_since;
    };
    struct UnmapTable {
        void operator()(link::ExchangeTable* table) const;
    };

    Outcome await_peer(const std::optional<std::string>& name, std::optional<Duration> limit, Wait& wait);
    void offer();
    void withdraw_except(const Coupling* kept);
    void report_end(link::CouplingId id);
    Coupling* find(const std::string& name);
    Coupling* choose_caller();
    /// One that has come since an earlier call may be of any age, and a new job may have the name by now.
    bool drop_refusal(const std::string& name);
    /// Gives the refusal, if one has come.
    std::string seek(const std::string& name, bool is_timed);
    /// False if the peer has gone after all.
    bool enter(Coupling& coupling);
    /// For its first moments, a wait listens only to the line that it is for, if there is one.
    void pause(Wait& wait, Coupling* awaited);
    void listen(int timeout_ms);
    void read_news();

    AgentLink& agent_;
    std::function<void()> idle_;
    std::function<void()> roll_call_;
    std::unique_ptr<link::ExchangeTable, UnmapTable> table_;
    link::Channel news_{Descriptor()};
    std::map<link::CouplingId, Coupling> couplings_;
    std::vector<link::CouplingId> ended_;
    std::map<std::string, Search> searches_;
    std::map<std::string, link::CouplingId> lost_;  ///< Lines that broke, of which the coordinator may not know.
    link::CouplingId last_tried_ = 0;
    int last_number_ = 0;
    bool is_report_due_ = true;  ///< The last one has been answered.
    bool is_watched_ = false;
    bool awaits_answer_ = false;
    Time step_reported_{};
    Duration unreported_wait_{};
    std::vector<pollfd> watched_;
};

}  // namespace ductile::client
