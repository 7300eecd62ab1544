#pragma once

#include <memory>

#include "agent/job/rank_requests.hpp"
#include "agent/job/shutdown.hpp"
#include "protocol/program_messages.hpp"

namespace ductile::agent {

/// One job's part on a node. It gives each of the coordinator's messages to the part that it concerns.
class LocalJob final : private Launcher::Observer {
public:
    /// `on_closed` is called from the loop when nothing of the job is left, and may destroy it.
    LocalJob(Node& node, OpenJob opening, io::Callback on_closed);

    /// Calls `handle(message)` if the packet is one of those that a job handles below.
    template <class Handle>
    static bool dispatch(const Packet& packet, Handle handle) {
        return packet
            .dispatch<FenceData, PayloadLost, OutputWritten, Input, InputRead, Hold, Limit, Vet, Commit, Release,
                      Inspect, News, StartMembers, KillMember, SignalJob, ResourcesGranted, JobSpawned, FilesSeen>(
                handle);
    }

    void handle(const JobSpawned& birth) { job_.birth = birth; }
    void handle(const StartMembers& start);
    void handle(const KillMember& kill);
    void handle(const SignalJob& signal);
    void handle(const CloseJob& close);

    void handle(const Hold& hold);
    void handle(const Limit& limit) { mode_->limit(limit); }
    void handle(const Vet& vet) { mode_->vet(vet); }
    void handle(const Commit& commit) { mode_->commit(commit.round); }
    void handle(const Release& release) { mode_->release(release.round); }
    void handle(const Inspect& inspect);

    void handle(const FenceData& fence);
    /// Its sender is lost, and that decides what becomes of the job.
    void handle(const PayloadLost& /*lost*/) {}
    void handle(const OutputWritten& written) { output_.confirm(written.bytes); }
    void handle(const Input& input);
    void handle(const InputRead& read) { job_.input.handle(read); }
    void handle(const FilesSeen& seen) { job_.files.handle(seen); }
    void handle(const News& news);
    void handle(const ResourcesGranted& granted);

    JobSnapshots& snapshots() { return job_.snapshots; }

private:
    void adapt(const Member& member, io::ChildSpec& child, Variables& variables) const override {
        mode_->adapt(member, child, variables);
    }
    void hear(Member& member, const Packet& packet) override { requests_.receive(member, packet); }
    void member_ending(const Member& member, MemberExited& exit) override { mode_->member_ending(member, exit); }
    void member_ended() override;

    JobState job_;
    JobOutput output_{job_};
    Launcher launcher_{job_, output_, *this};
    std::unique_ptr<ResizeMode> mode_;
    RankRequests requests_{job_, launcher_, *mode_};
    Shutdown shutdown_;
    io::Watch stopped_ranks_;
};

}  // namespace ductile::agent
