#include "core/spawn/joint_suspension.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/job/suspension.hpp"
#include "core/spawn/peer_names.hpp"

namespace ductile::core {
namespace {

/// One signal or time limit reaches the jobs one by one.
constexpr Duration time_to_join = std::chrono::seconds(3);
/// Within the 30 s that Slurm leaves after a SIGTERM.
constexpr Duration longest_farewell = std::chrono::seconds(20);

bool is_to_be_suspended(const Job& job) { return job.snapshots.suspension && !is_in<Closing>(job); }

/// The job, and all that it knows through jobs that `belongs` accepts.
template <typename Belongs>
std::vector<JobId> company_of(JobId job, const Acquaintances& acquaintances, Belongs belongs) {
    std::vector company{job};
    for (size_t at = 0; at < company.size(); ++at) {
        for (const JobId id : acquaintances.at(company[at])) {
            if (belongs(id) && std::ranges::find(company, id) == company.end()) company.push_back(id);
        }
    }
    return company;
}

}  // namespace

std::optional<SnapshotRound> JointSuspensions::round_of(JobId job) const {
    return jobs_.contains(job) ? snapshots_of(context_, jobs_.at(job)).suspension_under_way() : std::nullopt;
}

bool JointSuspensions::has_yet_to_stand(JobId job) const {
    if (!jobs_.contains(job) || !is_to_be_suspended(jobs_.at(job))) return false;
    const std::optional<SnapshotRound> round = round_of(job);
    return round ? !round->is_standing() : !snapshots_of(context_, jobs_.at(job)).is_leaving();
}

void JointSuspensions::tell_rank_0(JobId job, bool is_watched, bool is_answer) {
    const JobState& state = context_.job(job);
    if (state.seats.empty()) return;
    context_.send(NodeNames{state.seats.front().node}, link::ExchangesWatched{job, state.epoch, is_watched, is_answer});
}

void JointSuspensions::note_wait(const link::JobAwaited& awaited, const Acquaintances& acquaintances) {
    if (!acquaintances.contains(awaited.job)) return;
    Job& waiter = jobs_.at(awaited.job);
    for (const JobId id : acquaintances.at(waiter.id)) {
        const Job& peer = jobs_.at(id);
        if (!awaited.name.empty() && !is_called(waiter, awaited.name, names_of(peer))) continue;
        std::optional<SnapshotRound> round = round_of(id);
        if (!round) continue;
        // Its call would fail, and all that it has not saved would be lost.
        if (!awaited.name.empty() && !waiter.snapshots.suspension) {
            const Duration patience = peer.snapshots.suspension.value().last_for_peers - context_.now();
            if (patience > Duration::zero()) {
                // A job waits for a third of the time that it has left, so this one waits as long as its peer.
                suspend_itself(context_, waiter, "it waits for " + peer.spec.name + ", which is being suspended",
                               context_.now() + 3 * patience);
            }
        }
        if (!is_to_be_suspended(waiter) || !peer.relations.awaits_peers) continue;
        if (!round->is_standing() && !round->is_put_off()) continue;
        ways_[id].waiters.insert(waiter.id);
        if (round->is_put_off()) continue;
        tell_rank_0(id, true, false);
        round->put_off();
    }
}

void JointSuspensions::note_port(JobId job) {
    if (ways_.contains(job)) tell_rank_0(job, true, false);
}

void JointSuspensions::note_exchange(JobId job, JobId peer) {
    ways_[job].waiters.erase(peer);
    ways_[job].owes_answer = true;
}

bool JointSuspensions::review_way(JobId job, Way& way) {
    if (!jobs_.contains(job)) return false;
    std::optional<SnapshotRound> round = round_of(job);
    std::erase_if(way.waiters, [this](JobId waiter) { return !has_yet_to_stand(waiter); });
    if (round && round->is_put_off() && way.waiters.empty()) round->hold();
    if (round && round->is_holding()) return true;
    const bool goes_on = round && round->is_put_off();
    if (std::exchange(way.owes_answer, false)) tell_rank_0(job, goes_on, true);
    return goes_on;
}

// It also waits for the peers of its peers, for which those may have to go on.
bool JointSuspensions::awaits_company(const Job& job, const Acquaintances& acquaintances) const {
    if (context_.due(job.snapshots.suspension.value().last_for_peers)) return false;
    const auto has_joined = [this](JobId id) { return is_to_be_suspended(jobs_.at(id)); };
    const auto may_join = [&](JobId id) { return !has_joined(id) && !jobs_.at(id).farewell; };
    return std::ranges::any_of(company_of(job.id, acquaintances, has_joined), [&](JobId member) {
        const Time since = jobs_.at(member).snapshots.suspension.value().since;
        return has_yet_to_stand(member) ||
               (std::ranges::any_of(acquaintances.at(member), may_join) && !context_.due(since + time_to_join));
    });
}

bool JointSuspensions::is_still_needed(const Job& job, const Acquaintances& acquaintances) const {
    const Time since = job.farewell.value().since;
    if (context_.due(since + longest_farewell)) return false;
    return std::ranges::any_of(company_of(job.id, acquaintances, [](JobId /*id*/) { return true; }), [&](JobId id) {
        Job& peer = jobs_.at(id);
        if (peer.snapshots.suspension) return is_to_be_suspended(peer) && !snapshots_of(context_, peer).is_leaving();
        return !peer.spec.snapshot_dir.empty() && !context_.due(since + time_to_join);
    });
}

void JointSuspensions::review(const Acquaintances& acquaintances) {
    for (auto way = ways_.begin(); way != ways_.end();)
        way = review_way(way->first, way->second) ? std::next(way) : ways_.erase(way);
    for (auto& [id, job] : jobs_) {
        const bool waits = acquaintances.contains(id) &&
                           (is_to_be_suspended(job) ? awaits_company(job, acquaintances)
                                                    : job.farewell && is_still_needed(job, acquaintances));
        if (std::exchange(job.relations.awaits_peers, waits) != waits) context_.touch();
    }
}

}  // namespace ductile::core
