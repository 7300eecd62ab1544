#pragma once

// One job's part on a node. Its methods are in four files: job.cpp starts and ends processes and carries their
// streams, job_resize.cpp follows the coordinator through a resize, job_handover.cpp passes data to successors, and
// job_link.cpp answers the ranks' libductile.

#include <map>
#include <memory>
#include <optional>

#include "agent/files/job_files.hpp"
#include "agent/job/job_input.hpp"
#include "agent/job/map_files.hpp"
#include "agent/job/member.hpp"
#include "agent/job/plain_part.hpp"
#include "agent/job/pool_requests.hpp"
#include "agent/snapshots/job_snapshots.hpp"
#include "link/gate.hpp"
#include "protocol/program_messages.hpp"
#include "protocol/resize_messages.hpp"
#include "protocol/stream_messages.hpp"

namespace ductile::agent {

class LocalJob final : private World::Observer {
public:
    /// `on_closed` is called from the loop when nothing of the job is left, and may destroy it.
    LocalJob(Node& node, OpenJob opening, io::Callback on_closed);

    /// Calls `handle(message)` if the packet is one of those that a job handles below.
    template <class Handle>
    static bool dispatch(const Packet& packet, Handle handle) {
        return packet.dispatch<FenceOut, OutputWritten, Input, InputRead, Hold, Limit, Vet, Commit, Release, Inspect,
                               News, StartMembers, KillMember, SignalJob, ResourcesGranted, JobSpawned, FilesSeen>(
            handle);
    }

    void handle(const JobSpawned& birth) { birth_ = birth; }
    void handle(const StartMembers& start);
    void handle(const KillMember& kill);
    void handle(const SignalJob& signal);
    void handle(const CloseJob& close);
    void handle(const FenceOut& fence);
    void handle(const OutputWritten& written);
    void handle(const Input& input);
    void handle(const InputRead& read) { input_.handle(read); }

    void handle(const FilesSeen& seen) { files_.handle(seen); }
    void handle(const Hold& hold);
    void handle(const Limit& limit);
    void handle(const Vet& vet);
    void handle(const Commit& commit);
    void handle(const Release& release);
    void handle(const Inspect& inspect);

    JobSnapshots& snapshots() { return snapshots_; }

    void handle(const News& news);
    void handle(const ResourcesGranted& granted);

private:
    /// A resize that has been held and is not yet decided.
    struct Round {
        Hold hold;
        link::Cross plan;
        std::vector<std::shared_ptr<World>> worlds;  ///< Those with a member here, in the order they are entered.
    };

    // job.cpp
    void launch(Member& member, const std::shared_ptr<World>& world);
    void end_member(MemberId id, MemberExited exit);
    int count_absent_from(const Seats& seats) const;
    void release_core(const Seat& seat);
    void await_last_words(int signal);
    void end_members(int signal);
    void close_if_empty();
    void send_output(const Member& member, bool is_error, std::string text);
    void set_unconfirmed_output(uint64_t bytes);
    void mpi_state_changed(MemberId id, MpiState state) override;
    void member_failed(MemberId id, int status, const std::string& cause) override;
    pmi::Outside& outside() override { return pool_requests_; }
    std::shared_ptr<World> make_world(const std::string& label, Seats seats, int leaving);
    World::Admission admit(Member& member, const std::shared_ptr<World>& world) const;
    Member* find(MemberId id);
    bool hands_over() const { return spec_.mode == Mode::handover; }
    bool is_here(const Seat& seat) const { return seat.node == node_.name(); }

    // job_resize.cpp
    void prepare_worlds(Round& round);
    void carry_out(const link::Gate::Answers& answers);
    void count_steps(const Member& member);

    // job_resources.cpp
    int threads() const { return spec_.shape.threads > 0 ? spec_.shape.threads : 1; }
    void stage_map(int epoch, const Seats& seats);
    void publish_map();
    void describe_slots(const Member& member, Variables& variables) const;

    // job_plain.cpp
    bool is_plain() const { return spec_.activation != Activation::mpi; }
    void start_plain(const StartMembers& start);
    void run_plain(const Seats& seats, Role role);
    void hold_plain(const Hold& hold);
    void commit_plain(int round);
    void release_plain(int round);
    void warn(Member& leaver);
    void end_idle(MemberId id);

    // job_restart.cpp
    bool restarts() const { return spec_.mode == Mode::restart; }
    void hold_restart(const Hold& hold);
    void commit_restart(int round);
    bool withdraw_stop_file();

    // job_faults.cpp
    void watch_for_stopped_ranks();

    // job_handover.cpp
    void line_up_heirs(const Hold& hold);
    void hear(Member& member, const link::HandOver& hand_over);
    void hear(Member& member, const link::TakeOver& take_over);
    void pass_inheritance(Member& heir);

    // job_link.cpp
    void receive(Member& member, const Packet& packet);
    void hear(Member& member, const link::Hello& hello);
    void hear(Member& member, const link::Join& join);
    void hear(Member& member, const link::Ready& ready);
    void hear(Member& member, const link::Arrive& arrive);
    void hear(Member& member, const link::Vetted& vetted);
    void hear(Member& member, const link::Running& running);
    void hear(Member& member, const link::Left& left);
    void hear(Member& member, const link::RequestSize& request);
    void hear(Member& member, const link::RequestTuning& request);
    void report(const Member& member, Milestone milestone);

    Node& node_;
    JobId id_;
    JobSpec spec_;
    Variables environment_;
    std::string world_prefix_;
    Time clock_origin_;
    int universe_;
    io::Callback on_closed_;
    PoolRequests pool_requests_{node_, id_, spec_};
    std::optional<JobSpawned> birth_;
    MapFiles map_{node_.scratch()};
    JobFiles files_{node_, id_, spec_, [this](MemberId id, const std::string& cause) { member_failed(id, 1, cause); }};
    PlainPart plain_;

    std::optional<pmi::Protocol> protocol_;  ///< What its MPI speaks, once that is known.
    int epoch_ = 0;                          ///< The latest that was committed.
    std::map<MemberId, Member> members_;
    link::Gate gate_;
    JobSnapshots snapshots_{{node_, id_, spec_, members_, gate_, clock_origin_}};
    std::optional<Round> round_;
    std::optional<Packet> cross_;  ///< Of the latest commit.

    uint64_t unconfirmed_output_ = 0;

    JobInput input_{node_, id_, members_};
    uint64_t input_prologue_ = 0;

    bool has_stop_file_ = false;  ///< This agent has made it.
    io::Watch stop_polling_;
    io::Watch stopped_rank_polling_;

    bool is_closing_ = false;
    io::Watch step_counting_;
    io::Watch closing_;
    bool has_named_cause_ = false;  ///< libductile has, so the ranks have no last words.
    io::Watch last_words_;
    Time last_output_{};
};

link::Roster roster_of(const Seats& seats);

}  // namespace ductile::agent
