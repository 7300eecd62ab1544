#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "core/state/context.hpp"
#include "protocol/node_messages.hpp"
#include "protocol/queue_messages.hpp"
#include "protocol/shell_messages.hpp"

namespace ductile::core {

struct HelperOrder {
    int slots = 0;
    JobId job = 0;  ///< The job whose shape it is made for; 0 if any slots would do.
    std::optional<NodeTerms> terms;
};

/// A batch job of one agent, from the order to submit it until it is no longer wanted or has gone.
struct Helper {
    std::string ticket;
    int slots = 0;
    std::optional<Duration> time_limit;
    JobId job = 0;
    std::optional<NodeTerms> terms;
    std::string id;  ///< Empty until the scheduler has given one, which may be after its agent has dialled in.
    std::optional<Time> started;
    std::optional<Time> expires;
    bool has_dialled = false;
    std::string node;  ///< Once it has joined.
    int times_missed = 0;

    bool has_joined() const { return !node.empty(); }
};

/// Stands for its node until that has joined: it is on the host that it was sent to, or else on one of its own.
std::string pending_name(const Helper& helper);

/// The pool's helper jobs, and all talk with the scheduler about them.
///
/// The scheduler is believed only as far as it must be. An agent's link decides whether a helper job that has joined
/// is there. One that has not is given up only when the scheduler says that it ended, or leaves it out of two lists in
/// a row. Whatever is given up is also cancelled, until a list confirms that it has gone.
class Helpers {
public:
    struct State {
        std::list<Helper> helpers;
        int submitted = 0;
        std::string submitting;  ///< Its ticket.
        int rejections = 0;      ///< In a row.
        int duds = 0;            ///< Lists in a row in which a job had ended without an agent.
        int misfits = 0;         ///< Nodes in a row that were not as ordered.
        Time retry_at{};
        std::optional<std::string> defeat;
        std::string last_trouble;
        std::optional<std::set<std::string>>
            listing;  ///< The ids that were known when the list under way was asked for.
        Time look_at{};
        Duration look_interval{};
        /// The scheduler may hold jobs that are not wanted: since the start of the last list, and as far as is known.
        bool newly_in_doubt = false;
        bool in_doubt = false;
        std::optional<int> looks_left;  ///< While the pool stops.
        std::set<std::string> doomed;
        std::set<std::string> cancelling;
        std::map<std::string, int> cancellations;  ///< Tries, for each job that is not known to have gone.
        std::set<std::string>
            uncancelled;  ///< Those of them whose last try failed. They are tried for as long as it takes.
        std::string cancel_error;
        std::optional<std::string> warning;
    };

    Helpers(Context& context, State& state) : context_(context), state_(state) {}

    /// Oldest first.
    const std::list<Helper>& all() const { return state_.helpers; }
    /// One submission is under way at a time, and there is a pause after one that failed.
    bool can_submit() const { return state_.submitting.empty() && context_.due(state_.retry_at); }
    void submit(const HelperOrder& order, std::optional<Duration> time_limit,
                const std::vector<std::string>& arguments);
    /// Its node must not be in the pool.
    void close(const std::string& ticket, const std::string& cause);

    /// Counts as a submission that failed.
    void note_failure(const std::string& cause) { fail(state_.rejections, cause); }
    /// Gives the cause, once, when several tries in a row have brought no agent.
    std::optional<std::string> take_defeat() { return std::exchange(state_.defeat, std::nullopt); }
    /// Names the jobs that the scheduler has refused to cancel and that may still be there; empty without any.
    std::string describe_uncancelled() const;
    /// Gives that, once for each job whose cancellation has failed several times.
    std::optional<std::string> take_warning() { return std::exchange(state_.warning, std::nullopt); }
    /// Logs a command's failure, unless it is the same as the last.
    void note_trouble(const std::string& cause);

    /// Why an agent must be sent away. Nothing for one that is welcome, or that is no helper job's.
    std::optional<std::string> screen(const AgentHello& hello);
    /// False for a message that is not about helper jobs.
    bool receive(const Packet& packet);

    /// Notes which have joined, left or are late.
    void follow_nodes();
    /// The coordinator has not run for that long.
    void make_up_for(Duration absence);
    /// Cancels and asks what is due.
    void review();
    /// The pool stops: what is left to do is done quickly, and not tried for ever.
    void hurry();
    bool is_settled() const;

private:
    Helper* find(const std::string& ticket);
    void fail(int& count, const std::string& cause);
    void check_terms(const Helper& helper);
    void look_soon();
    void doom(const std::string& id);
    void receive(const SubmitAnswered& answer);
    void receive(const HelpersListed& answer);
    void receive(const CancelAnswered& answer);
    /// Gives the cause if it is to be given up.
    std::optional<std::string> update(Helper& helper, const BatchJob* listed);
    void sweep(const std::vector<BatchJob>& jobs, const std::set<std::string>& asked);

    Context& context_;
    State& state_;
};

}  // namespace ductile::core
