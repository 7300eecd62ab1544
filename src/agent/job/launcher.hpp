#pragma once

#include <functional>
#include <memory>

#include "agent/job/job_output.hpp"
#include "agent/job/job_state.hpp"
#include "agent/job/start_queue.hpp"
#include "io/child.hpp"

namespace ductile::agent {

/// Starts a job's processes on this node, and reports their ends.
class Launcher {
public:
    class Observer {
    public:
        /// The last word on how the process is started.
        virtual void adapt(const Member& member, io::ChildSpec& child, Variables& variables) const = 0;
        virtual void hear(Member& member, const Packet& packet) = 0;
        /// Before the coordinator is told.
        virtual void member_ending(const Member& member, MemberExited& exit) = 0;
        virtual void member_ended() = 0;

    protected:
        ~Observer() = default;
    };
    using OnStarted = std::function<void(MemberId)>;

    Launcher(JobState& job, JobOutput& output, Observer& observer) : job_(job), output_(output), observer_(observer) {}

    /// Starts this node's part of them as MPI ranks.
    void start_ranks(const StartMembers& start, const OnStarted& on_started = {});
    /// A newcomer has no world until it asks for one. Throws Error.
    void launch(Member& member, const std::shared_ptr<World>& world);
    /// Ends the member if `start` throws.
    void try_to_start(MemberId id, const io::Callback& start);
    /// The core stays taken while another process stands for the same member.
    void release_core(const Seat& seat);

    StartQueue& queue() { return queue_; }

private:
    struct Ranks;

    void start_rank(Ranks& ranks, int rank);
    int count_absent_from(const Seats& seats) const;
    Variables variables_for(const Member& member, World::Admission admission) const;
    void end_member(MemberId id, MemberExited exit);

    JobState& job_;
    JobOutput& output_;
    Observer& observer_;
    uint64_t input_prologue_ = 0;
    StartQueue queue_{job_.node.loop()};
};

}  // namespace ductile::agent
