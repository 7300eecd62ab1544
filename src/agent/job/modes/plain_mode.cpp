#include <algorithm>
#include <csignal>
#include <map>
#include <set>
#include <utility>

#include "agent/job/equipment.hpp"
#include "agent/job/modes/passive_mode.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace ductile::agent {
namespace {

bool has_own_process(const Seat& seat) { return seat.index.has_value(); }

/// The activations that start plain processes. A new one starts at the Release that follows the commit.
class PlainMode final : public PassiveMode {
public:
    using PassiveMode::PassiveMode;

    void start(const StartMembers& start) override {
        if (start.role != Role::founder) return enrol(start, has_own_process);
        Seats here = start.seats;
        std::erase_if(here, [this](const Seat& seat) { return !job_.is_here(seat); });
        try {
            job_.stage_map(job_.epoch, start.seats);
            job_.map.publish();
            for (const Seat& seat : here) job_.node.gpus().claim(job_.id, seat);
            check_placement(job_.spec.placement, job_.node.binder().topology());
        } catch (const Error& error) {
            for (const Seat& seat : here) job_.reporter.unstarted(seat, 127, error.what());
            return job_.reporter.flush();
        }
        for (const Seat& seat : here) idle_.insert(seat.member);
        run(start.seats, Role::founder);
    }

    void hold(const PlannedResize& resize) override {
        Held held{.job = job_.id, .round = link::Round::of_resize(resize.round)};
        try {
            job_.stage_map(resize.epoch, *resize.after);
        } catch (const Error& error) {
            held.error = error.what();
        }
        held_ = resize;
        job_.send(held, held.error.empty() ? job_.nodes | node_set_of(*resize.after) : NodeSet());
    }

    void commit(int round) override {
        if (!is_held(round)) return;
        const PlannedResize& resize = *held_;
        job_.epoch = resize.epoch;
        job_.set_world(resize.after);
        job_.publish_map();

        std::set<MemberId> leavers;
        for (const Seat& seat : *resize.before) {
            if (job_.is_here(seat)) leavers.insert(seat.member);
        }
        for (const Seat& seat : *resize.after) leavers.erase(seat.member);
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
        const PlannedResize resize = *std::exchange(held_, std::nullopt);
        const bool is_committed = job_.epoch == resize.epoch;
        if (is_committed) run(*resize.after, Role::newcomer);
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
    /// Makes this node's processes those of `seats`, which are all of the job's.
    void run(const Seats& seats, Role role) {
        Seats here = seats;
        std::erase_if(here, [this](const Seat& seat) { return !job_.is_here(seat); });
        const bool is_alone = job_.spec.activation != Activation::multi;
        const int places = is_alone ? static_cast<int>(here.size()) : 1;
        count_ = static_cast<int>(std::ranges::count_if(seats, has_own_process));
        slots_each_ = job_.threads() * places;

        LocalIds local_ids(job_);
        std::vector<Entrant> entrants;
        for (const Seat& seat : here) {
            const bool is_new = seat.index && idle_.erase(seat.member) == 1;
            if (!is_new) job_.reporter.pending().running.insert(seat.member);
            if (!is_new && !job_.members.contains(seat.member)) continue;
            const Standing standing{seat.index.value_or(0), count_, local_ids.take(seat)};
            entrants.push_back({seat.member, seat.group, standing.rank, standing.local_id, places});
            if (!is_new) continue;
            job_.starts.add([this, seat, role, standing, gpus = gpus_of(is_alone ? here : Seats{seat})] {
                launch(job_, {.seat = seat, .role = role, .rank = standing.rank, .standing = standing, .gpus = gpus});
            });
        }
        find_cpus(job_, entrants);
        job_.starts.go_on();
    }

    /// They have been claimed before.
    std::string gpus_of(const Seats& seats) {
        std::vector<std::string> ids;
        std::set<std::string> seen{""};
        for (const Seat& seat : seats) {
            std::string own = job_.node.gpus().claim(job_.id, seat);
            if (seen.insert(own).second) ids.push_back(std::move(own));
        }
        return join(ids, ",");
    }

    void warn(Member& leaver) {
        leaver.has_left = true;
        job_.node.release_cpus(job_.id, leaver.seat);
        leaver.process->signal(job_.spec.warning_signal);
        leaver.process->signal(SIGCONT);
        const MemberId id = leaver.seat.member;
        warned_[id] = job_.node.loop.after(job_.spec.warning_time, [this, id] {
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
