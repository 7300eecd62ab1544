
#include "agent/job/launcher.hpp"
#include "agent/job/local_job.hpp"
#include "agent/job/modes/resize_mode.hpp"
#include "agent/job/whereabouts.hpp"
#include "agent/snapshots/restoring.hpp"
#include "agent/snapshots/saving.hpp"
#include "base/error.hpp"
#include "protocol/program_messages.hpp"

namespace ductile::agent {
namespace {

struct Orders {
    LocalJob& job;

    void operator()(const FilesSeen& seen) const { job.files.handle(seen); }
    void operator()(const CloseJob& close) const { shut_down(job, close); }
    void operator()(const Limit& limit) const { job.mode->limit(limit); }
    void operator()(const Vet& vet) const { job.mode->vet(vet); }
    void operator()(const Commit& commit) const { job.mode->commit(commit.round); }
    void operator()(const Release& release) const { job.mode->release(release.round); }
    void operator()(const OutputWritten& written) const { job.streams.confirm_output(written.bytes); }
    void operator()(const InputRead& read) const { job.streams.move_input(read.position); }
    /// Its sender is lost, and that decides what becomes of the job.
    void operator()(const PayloadLost& /*lost*/) const {}
    void operator()(const RestoreSnapshot& restore) const { job.restoring = std::make_unique<Restoring>(job, restore); }
    void operator()(const PrepareSnapshot& prepare) const { saving(prepare.number).prepare(); }
    void operator()(const HoldForSnapshot& hold) const { saving(hold.number).hold(hold); }

    Saving& saving(int number) const {
        if (!job.saving || job.saving->number() != number) job.saving = std::make_unique<Saving>(job, number);
        return *job.saving;
    }

    void operator()(const SaveSnapshot& save) const {
        if (job.saving && job.saving->number() == save.number) job.saving->begin(save);
    }

    void operator()(const EndSnapshot& end) const {
        if (job.saving && job.saving->number() == end.number) std::exchange(job.saving, nullptr)->end(end.suspends);
    }

    void operator()(const StartMembers& start) const {
        job.starts.finish();
        job.files.look_again();
        if (start.role == Role::founder) job.set_world(share(start.seats));
        job.mode->start(start);
    }

    void operator()(const KillMember& kill) const {
        job.starts.finish();
        job.mode->end_idle(kill.member);
        if (const Member* member = job.find(kill.member)) member->process->signal(SIGKILL);
    }

    void operator()(const SignalJob& signal) const {
        job.starts.finish();
        job.signal_ranks(signal.signal);
    }

    void operator()(const Hold& hold) const {
        job.starts.finish();
        job.files.look_for_logs();
        PlannedResize resize;
        try {
            resize = apply_hold(hold, job.seats, job.spec.mode);
        } catch (const Error& error) {
            return job.send(Held{.job = job.id, .round = link::Round::of_resize(hold.round), .error = error.what()});
        }
        job.mode->hold(resize);
    }

    void operator()(const Inspect& /*inspect*/) const {
        const ProcessTable table;
        Inspection inspection{.job = job.id};
        for (auto& [id, member] : job.members)
            inspection.members.push_back(locate(member, table, job.gate.is_waiting(id)));
        job.mode->inspect(inspection, table);
        job.send(inspection);
    }

    void operator()(const TakeStacks& order) const {
        job.starts.finish();
        job.stacks.take(order);
    }

    void operator()(const FenceData& fence) const {
        if (job.mode->finish_fence(fence)) return;
        for (const auto& [id, member] : job.members) {
            if (!member.entered_worlds.empty()) member.entered_worlds.back()->finish_fence(fence);
        }
    }

    void operator()(const Input& input) const {
        const Member* member = job.find(input.member);
        if (member == nullptr || !member->input) return;
        if (input.error.empty()) return member->input->receive(input);
        job.fail(input.member, 1, "cannot be given standard input again: " + input.error);
    }

    void operator()(const News& news) const {
        const Time deadline = news.time_left > Duration::zero() ? monotonic_now() + news.time_left : Time();
        if (Member* member = job.find(news.member))
            member->link->send_event({news.kind, news.id, news.slots, deadline, news.text});
    }

    void operator()(PresentWorld world) const {
        job.set_world(share(std::move(world.seats)));
        if (job.spec.activation != Activation::mpi) return;
        // Newcomers may read the resource map before their resize is committed.
        try {
            job.stage_map(world.epoch, *job.seats);
            job.map.publish();
        } catch (const Error& error) {
            // The hold will fail in the same way, and drop the resize.
            job.warn("resource map", error.what());
        }
    }
};

}  // namespace

bool obey(LocalJob& job, const Packet& packet) {
    if (job.addresses.handle(packet) || job.couplings.obey(packet)) return true;
    return packet.dispatch<FenceData, PayloadLost, OutputWritten, Input, InputRead, Hold, Limit, Vet, Commit, Release,
                           Inspect, TakeStacks, News, StartMembers, KillMember, SignalJob, PresentWorld, FilesSeen,
                           CloseJob, PrepareSnapshot, HoldForSnapshot, SaveSnapshot, EndSnapshot, RestoreSnapshot>(
        Orders{job});
}

}  // namespace ductile::agent
