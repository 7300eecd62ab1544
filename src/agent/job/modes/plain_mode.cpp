#include <algorithm>
#include <csignal>
#include <map>
#include <utility>

#include "agent/job/modes/passive_mode.hpp"
#include "base/error.hpp"

namespace ductile::agent {
namespace {

bool has_own_process(const Seat& seat) { return seat.index.has_value(); }

/// The activations that start plain processes. A new one starts at the Release that follows the commit.
class PlainMode final : public PassiveMode {
public:
    using PassiveMode::PassiveMode;

    void start(const StartMembers& start) override {
        if (start.role != Role::founder) return enrol(start, has_own_process);
        std::string error;
        try {
            job_.stage_map(job_.epoch, start.seats);
            job_.map.publish();
        } catch (const Error& failure) {
            error = failure.what();
        }
        for (const Seat& seat : start.seats) {
            if (!job_.is_here(seat)) continue;
            if (error.empty()) idle_.insert(seat.member);
            if (!error.empty())
                job_.reporter.pending().exited.push_back({.member = seat.member, .status = 127, .start_error = error});
        }
        error.empty() ? run(start.seats, Role::founder) : job_.reporter.flush();
    }

    void hold(const Hold& hold) override {
        Held held{.job = job_.id, .round = link::Round::of_resize(hold.round)};
        try {
            job_.stage_map(hold.epoch, hold.after);
        } catch (const Error& error) {
            held.error = error.what();
        }
        hold_ = hold;
        job_.send(held);
    }

    void commit(int round) override {
        if (!is_held(round)) return;
        const Hold& hold = *hold_;
        job_.epoch = hold.epoch;
        job_.publish_map();

        std::set<MemberId> leavers;
        for (const Seat& seat : hold.before) {
            if (job_.is_here(seat)) leavers.insert(seat.member);
        }
        for (const Seat& seat : hold.after) leavers.erase(seat.member);
        std::erase_if(warned_, [this](const auto& warned) { return !job_.members.contains(warned.first); });
        for (const MemberId id : leavers) {
            job_.reporter.pending().reached.push_back({id, Milestone::left});
            if (Member* member = job_.find(id)) warn(*member);
            end_idle(id);
        }
        job_.reporter.flush();
    }

    void release(int round) override {
        if (!is_held(round)) return;
        const Hold hold = *std::exchange(hold_, std::nullopt);
        const bool is_committed = job_.epoch == hold.epoch;
        if (is_committed) run(hold.after, Role::newcomer);
    }

    void adapt(const Member& member, io::ChildSpec& child, Variables& variables) const override {
        std::erase(child.ignored_signals, job_.spec.warning_signal);
        // A program that links libductile then runs as it does without a launcher.
        variables.erase(link::descriptor_variable);
        variables["DUCTILE_INDEX"] = std::to_string(member.seat.index.value_or(0));
        variables["DUCTILE_COUNT"] = std::to_string(count_);
        variables["DUCTILE_SLOTS"] = std::to_string(slots_each_);
        if (job_.spec.activation == Activation::spreadsingle)
            variables.emplace("OMP_NUM_THREADS", std::to_string(slots_each_));
    }

    void member_ending(Member& member, MemberExited& exit) override {
        // To die of the warning is to heed it.
        if (member.has_left && exit.status == 128 + job_.spec.warning_signal) exit = {};
    }

private:
    using Processes = std::vector<Binder::Process>;

    /// Makes this node's processes those of `seats`, which are all of the job's.
    void run(const Seats& seats, Role role) {
        const auto unbound = std::make_shared<Processes>();
        std::vector<Seats> batches(1);
        int here = 0;
        for (const Seat& seat : seats) {
            if (!job_.is_here(seat)) continue;
            ++here;
            if (seat.index && (idle_.contains(seat.member) || job_.members.contains(seat.member))) {
                if (unbound->size() == batches.size() * StartQueue::batch_size) batches.emplace_back();
                unbound->emplace_back(job_.id, seat.member);
            }
            batches.back().push_back(seat);
        }
        count_ = static_cast<int>(std::ranges::count_if(seats, has_own_process));
        slots_each_ = job_.threads() * (job_.spec.activation == Activation::multi ? 1 : here);
        for (Seats& batch : batches) {
            job_.starts.add([this, role, unbound, part = std::move(batch)] { run_batch(part, role, *unbound); });
        }
    }

    void run_batch(const Seats& seats, Role role, Processes& unbound) {
        for (const Seat& seat : seats) {
            if (seat.index && idle_.erase(seat.member) == 1) {
                Member& member = job_.members[seat.member];
                member.seat = seat;
                member.role = role;
                member.rank = *seat.index;
            }
            if (Member* member = job_.find(seat.member)) {
                try_to_start(job_, *member, [&] {
                    if (!unbound.empty())
                        job_.node.binder().add(std::exchange(unbound, {}), job_.spec.binding == Binding::core,
                                               slots_each_);
                    if (!member->process) launch(job_, *member, nullptr);
                    job_.reporter.pending().running.push_back({seat.member});
                });
            } else {
                job_.reporter.pending().running.push_back({seat.member});
            }
        }
        job_.reporter.flush();
    }

    void warn(Member& leaver) {
        leaver.has_left = true;
        release_core(job_, leaver.seat);
        leaver.process->signal(job_.spec.warning_signal);
        leaver.process->signal(SIGCONT);
        const MemberId id = leaver.seat.member;
        warned_[id] = job_.node.loop().after(job_.spec.warning_time, [this, id] {
            if (const Member* member = job_.find(id)) member->process->signal(SIGKILL);
        });
    }

    int count_ = 0;       ///< The processes of the whole job.
    int slots_each_ = 0;  ///< Of a process on this node.
    std::map<MemberId, io::Watch> warned_;
};

}  // namespace

std::unique_ptr<ResizeMode> make_plain_mode(LocalJob& job) { return std::make_unique<PlainMode>(job); }

}  // namespace ductile::agent
