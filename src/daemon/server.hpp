#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/daemon.hpp"
#include "daemon/entrance.hpp"
#include "daemon/links.hpp"
#include "daemon/queue_shell.hpp"
#include "daemon/refusal_limit.hpp"
#include "daemon/review_pace.hpp"
#include "daemon/work_clock.hpp"

namespace ductile::daemon {

/// Feeds core::Coordinator with messages and the time, and carries out its actions. Stops the loop when the pool has
/// stopped and its agents are gone.
class Server final : private Links::Owner {
public:
    /// The pool has started when this returns. Throws as start_coordinator does. `lock` is the folder's.
    /// With a journal, it takes up that pool.
    Server(io::EventLoop& loop, io::Claim claim, const CoordinatorOptions& options,
           const std::optional<JournalContents>& journal);

    bool has_had_a_job() const { return has_had_a_job_; }
    /// Ends the jobs and then the pool.
    void stop_pool();

private:
    Time now() override;
    core::Actions take(LinkId link, const Packet& packet) override;
    void carry_out(const core::Actions& actions) override;
    void refuse(const std::string& peer, const std::string& cause) override;
    void links_changed() override;

    JournaledCore open_core(const std::optional<JournalContents>& journal);
    void take_up();
    /// Gives the logic a message from the shell.
    void report(const Packet& packet);
    void obey(const Packet& order);
    void follow_deadline();
    void keep_watch();
    void review_return();
    void begin_exit();
    void exit_when_idle();

    io::EventLoop& loop_;
    BatchSite site_;
    CoordinatorOptions options_;  ///< With what was found at the site.
    Entrance entrance_;
    Launcher launcher_;
    QueueShell queue_;
    Duration watch_interval_;
    bool has_links_ = false;  ///< The journal is read before, and may have trouble to report.
    JournaledCore core_;
    Links links_;
    RefusalLimit refusals_;

    WorkClock clock_;
    io::Watch absence_report_;
    io::Watch watch_;
    std::set<std::string> former_nodes_;
    std::vector<LinkId> awaiting_return_;
    io::Watch last_call_;

    std::optional<Time> deadline_;
    ReviewPace pace_;
    io::Watch tick_;
    bool has_had_a_job_ = false;
    bool exiting_ = false;
};

}  // namespace ductile::daemon
