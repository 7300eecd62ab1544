#pragma once

#include <csignal>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "core/attempt.hpp"
#include "core/context.hpp"
#include "core/descent.hpp"
#include "core/file_register.hpp"
#include "core/input_relay.hpp"
#include "core/outage.hpp"
#include "core/snapshots.hpp"
#include "core/speed.hpp"
#include "core/watchdog.hpp"
#include "core/wish.hpp"
#include "model/command_messages.hpp"
#include "model/process_messages.hpp"
#include "model/program_messages.hpp"

namespace ductile::core {

/// A job from its submission to its end. The planner decides its sizes and places; this carries them out.
/// job.cpp has its start and end, job_members.cpp what its processes report, job_resizing.cpp its resizes,
/// job_recovery.cpp its outages, job_restart.cpp `--mode restart`, job_speed.cpp its speeds, and job_kin.cpp its
/// dealings with other jobs.
class Job {
public:
    /// Throws InputError for a job that contradicts itself.
    Job(Context& context, JobId id, JobSpec spec, LinkId client, std::optional<Descent> descent = std::nullopt);

    JobId id() const { return id_; }
    const JobSpec& spec() const { return spec_; }
    const JobState& state() const { return context_.state().jobs.at(id_); }
    const Geometry& geometry() const { return geometry_; }
    /// Of its wall time, if it has one.
    std::optional<Duration> time_left() const;
    LinkId client() const { return client_; }
    Time submitted() const { return submitted_; }
    const std::optional<Wish>& wish() const { return wish_; }
    const std::optional<Attempt>& attempt() const { return attempt_; }

    bool is_waiting() const { return state().phase == JobPhase::waiting && !closing_; }
    bool is_closing() const { return closing_.has_value(); }
    /// It computes in an epoch, and a resize could begin.
    bool is_steady() const;
    /// After a resize that failed, it is left alone for a while, unless it is asked for other sizes.
    bool is_resting() const { return !context_.due(rest_until_); }
    /// Where newcomers have failed. These nodes are used last, and are not offered, for a while.
    const NodeNames& avoided_nodes() const { return avoided_; }
    bool listens(int group) const { return listeners_.contains(group); }
    /// Null unless the group runs, and bids automatically under `--grow if-faster`.
    const GrowthTrial* trial(int group) const;

    /// These two give the seats their member ids.
    void start(Seats seats);
    void resize(ResizePlan plan);
    /// Ends the processes. The job has ended when all its nodes confirm that. Only the first call counts.
    void end(int status, std::string cause, int signal = SIGTERM, bool awaits_last_words = false);
    /// Answers `link` when the job has ended.
    void cancel(std::optional<LinkId> link, int signal);

    /// For a fault, at any moment. A job with snapshots is launched again, and any other ends with this status.
    void recover(int status, const std::string& cause);
    bool can_recover() const;
    const std::optional<Outage>& outage() const { return outage_; }
    /// Its processes are being ended for a relaunch.
    bool is_interrupted() const { return outage_ && outage_->step == Outage::Step::closing; }
    /// They are gone, and it waits for slots again. While it rests, it holds out for its former sizes.
    bool is_relaunching() const { return outage_ && is_waiting(); }
    /// The sizes to which a relaunch would best return.
    std::vector<int> former_sizes() const;

    const Snapshots& snapshots() const { return snapshots_; }
    /// Throws InputError or Error. `waiter` is answered when the job has ended, or goes on.
    void suspend(const SuspendJob& request, std::optional<LinkId> waiter);
    /// These three are for a warning that it will lose its nodes, and suspend it into its `--snapshot-dir`. False if
    /// it has none, or cannot.
    bool suspend_itself(const std::string& reason);
    void suspend_or_end(const std::string& reason);
    void suspend_before(Time end, const std::string& reason);

    /// Throws InputError for sizes that are not allowed, and Error when it is too late.
    void request(const Resize& request, const std::string& by, std::optional<LinkId> waiter);
    void refuse_wish(const std::string& cause);
    /// Gives up a resize that has not been committed, without holding it against the job.
    void abandon_resize(const std::string& cause);
    /// Why the last change of tuning failed, once.
    std::optional<std::string> take_tuning_refusal() { return std::exchange(tuning_refusal_, std::nullopt); }
    /// It has begun MPI_Init without libductile, and so will never have an epoch.
    bool is_plain_program() const;
    void stop_resting() { rest_until_ = context_.after({}); }

    struct Failure {
        int status;
        std::string cause;
    };
    const std::optional<Descent>& descent() const { return descent_; }
    int members_in_mpi() const { return members_in_mpi_; }
    /// Why it is ending, unless it has simply finished.
    std::optional<Failure> failure() const;
    /// The last with which it was cancelled, or 0.
    int cancel_signal() const { return cancel_signal_; }
    /// Like `end`, but it also counts for a job that has finished and still waits for its offspring.
    void fail(int status, const std::string& cause, int signal = SIGTERM);
    /// Ends a reservation, and frees its slots at once.
    void vacate();
    /// While there is a reason, such as "it has an MPI connection to X", no resize is committed.
    void set_tie(std::string reason);
    /// Its client is kept until they have ended too.
    void set_has_offspring(bool has_offspring);

    /// For every review. A job that is connected to one that it has not spawned cannot go back to a snapshot, and an
    /// interrupted one waits until what its lost steps have spawned is gone.
    void set_entanglement(bool has_foreign_peer, bool has_doomed_offspring);

    void notify(const std::string& text);
    /// Sends an event to the group's rank 0, or to that of every group that listens.
    void tell(int group, News news);
    void tell_listeners(const News& news);

    /// False for a message that is not one of a job's.
    bool receive_from_agent(const std::string& node, const Packet& packet);
    bool receive_from_client(const Packet& packet);
    void node_joined(const std::string& node);
    /// Comes while the node is still in the state.
    void node_leaves(const std::string& node, const std::string& cause);
    /// The coordinator has not run for that long.
    void make_up_for(Duration absence, bool was_dead);
    void review();

private:
    struct Closing {
        int status;
        std::string cause;
        Time deadline;
    };
    struct Fence {
        NodeNames nodes;
        std::string data;
    };

    /// Of sizes that the pool had no room for.
    struct Refusal {
        std::vector<SizeSet> sizes;
        std::string message;
        int free_slots;
        Time until;
    };

    void open_on(Seats& seats);
    void review_closing();

    // job_shape.cpp
    void cast_plain(Seats& newcomers, const std::vector<MemberId>& leavers) const;
    void send_map_ahead(const Seats& newcomers);
    void review_shape();

    void receive(const std::string& node, const MemberStarted& started);
    void receive(const std::string& node, const MemberReached& reached);
    void receive(const std::string& node, const MemberFailed& failed);
    void receive(const std::string& node, const MemberWarned& warned);
    void receive(const std::string& node, const MemberExited& exited);
    void receive(const std::string& node, const InputWanted& wanted);
    void receive(const std::string& node, const InputRead& read);
    void receive(const std::string& node, const JobClosed& closed);
    void receive(const std::string& node, const FenceIn& part);
    /// Whether the job cannot go on without it.
    bool depends_on(MemberId member) const;
    bool is_crossing(MemberId member) const;
    void member_failed(MemberId member, int status, const std::string& cause, bool is_fault = false);
    void judge_exit(const MemberExited& exited);
    void judge_exit_in_outage(const MemberExited& exited);
    void check_all_use_mpi();
    void wind_down();

    void follow_agreement(const std::string& node, const Packet& packet);
    void receive(const std::string& node, const MemberRunning& running);
    void receive(const std::string& node, const SizesRequested& requested);
    void receive(const std::string& node, const GroupListens& listens);
    bool is_still_refused(const std::vector<SizeSet>& sizes) const;
    void begin_epoch(const EpochStarted& epoch);
    void resize_failed(const std::string& cause);
    void avoid(NodeNames nodes);
    void review_resize();
    void review_wish();
    void review_tied_wish();

    // job_deadlines.cpp
    void receive(const std::string& node, const Inspection& inspection);
    Duration patience() const;
    /// What the ranks are doing that has a deadline, such as "MPI_Finalize"; empty while they compute.
    std::string watched_step() const;
    bool is_awaited(MemberId member) const;
    void review_progress();
    void review_leavers();

    // job_snapshots.cpp
    void resume();
    void review_snapshots();
    void release_output(const NodeNames& nodes);
    /// Steady, but for a wish to suspend it.
    bool is_undisturbed() const;

    // job_recovery.cpp
    bool takes_snapshots() const;
    /// Under `--mode restart`: it has just been started with another extent than the one that worked.
    bool is_on_probation() const;
    Extent extent_of(const Seats& seats) const;
    void note_proven_extent();
    void blame_fault();
    bool should_fall_back() const;
    void fall_back();
    void interrupt(int status, const std::string& cause, bool is_fault);
    void note_steps(int epoch, uint64_t calls);
    void review_outage();
    void requeue();
    void give_up_recovery(const std::string& reason);
    void forget_processes();
    void relaunch_if_it_fits();
    void begin_life();
    void report_recovery();

    // job_restart.cpp
    void judge_stop(const MemberExited& exited);

    void receive(const std::string& node, const StepsCounted& counted);
    void begin_measuring(Duration pause, bool took_offer);
    void review_pulse();

    Context& context_;
    JobId id_;
    JobSpec spec_;
    Geometry geometry_ = geometry_of(spec_);
    std::optional<Time> wall_deadline_;
    LinkId client_;
    Time submitted_;
    Time started_{};
    InputRelay input_;
    FileRegister files_{context_, id_};
    NodeNames open_nodes_;
    std::map<std::string, Fence> fences_;
    std::set<std::string> warned_topics_;
    std::set<int> listeners_;
    MemberId next_member_ = 0;
    MemberId next_trial_member_ = -1;  ///< These count down, so that the ids which programs see have no gaps.

    std::set<MemberId> before_first_epoch_;
    int members_in_mpi_ = 0;
    std::string exited_without_mpi_;
    std::set<MemberId> left_;
    std::set<MemberId> lingering_;  ///< Leavers that still run.
    std::optional<Watchdog> leavers_watchdog_;

    int rounds_ = 0;
    std::optional<Wish> wish_;
    std::optional<Refusal> refusal_;
    std::optional<Attempt> attempt_;
    Time epoch_began_{};
    Time rest_until_{};
    Duration rest_{};
    NodeNames avoided_;
    Time avoid_until_{};
    Duration avoidance_{};
    std::optional<std::string> tuning_refusal_;

    Speedometer speedometer_;
    Pulse pulse_;
    std::map<int, GrowthTrial> trials_;  ///< By group.

    bool winding_down_ = false;  ///< A rank has finished its work, so there will be no further epoch.
    std::set<MemberId> finalizing_;
    std::set<MemberId> finalized_;
    int status_ = 0;  ///< The first failure that gave no reason to end the other ranks, and its cause.
    std::string cause_;
    std::optional<Watchdog> watchdog_;
    std::optional<Closing> closing_;
    std::vector<LinkId> cancellers_;
    int cancel_signal_ = 0;

    Snapshots snapshots_{context_, id_};
    std::string must_end_;  ///< Why, if it is to end also where it cannot be suspended.

    std::optional<Outage> outage_;
    Life life_;
    bool has_heeded_stop_ = false;  ///< Under `--mode restart`: a rank has shown that it stopped on request.

    std::optional<Descent> descent_;
    int universe_ = 0;
    std::string tie_;
    bool has_offspring_ = false;
    bool has_foreign_peer_ = false;
    bool awaits_offspring_ = false;

    DUCTILE_KEEPS(id_, spec_, geometry_, wall_deadline_, client_, submitted_, started_, input_, open_nodes_, fences_,
                  warned_topics_, listeners_, next_member_, next_trial_member_, before_first_epoch_, members_in_mpi_,
                  exited_without_mpi_, left_, lingering_, rounds_, refusal_, attempt_, epoch_began_, rest_until_, rest_,
                  avoided_, avoid_until_, avoidance_, tuning_refusal_, speedometer_, pulse_, trials_, winding_down_,
                  finalizing_, finalized_, leavers_watchdog_, status_, cause_, watchdog_, closing_, cancellers_,
                  cancel_signal_, snapshots_, must_end_, outage_, life_, has_heeded_stop_, descent_, universe_, tie_,
                  has_offspring_, has_foreign_peer_, awaits_offspring_, files_)
};

using Jobs = std::map<JobId, Job>;

/// Whether an empty node must stay a little longer, for the sake of a snapshot.
bool needs_node(const Jobs& jobs, const std::string& node);

}  // namespace ductile::core
