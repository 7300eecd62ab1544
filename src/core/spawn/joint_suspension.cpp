#include "core/spawn/joint_suspension.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/spawn/peer_names.hpp"

namespace ductile::core {
namespace {

/// One signal or time limit reaches the jobs one by one.
constexpr Duration time_to_join = std::chrono::seconds(2);
/// Slurm kills a job 30 s after its SIGTERM, and the saving is still to come.
constexpr Duration patience_when_ended = std::chrono::seconds(10);

bool is_to_be_suspended(const Job& job) { return job.snapshots.suspension && !is_in<Closing>(job); }

bool has_yet_to_stand(Context& context, Job& job) {
    const Snapshots snapshots = snapshots_of(context, job);
    return !snapshots.is_standing() && !snapshots.is_leaving();
}

/// It also waits for the peers of its peers, for which those may have to go on.
bool awaits_peers(Context& context, Jobs& jobs, const Acquaintances& acquaintances, const Job& job) {
    if (!is_to_be_suspended(job) || !acquaintances.contains(job.id)) return false;
    const Duration patience =
        std::min(job.spec.resize_timeout / 2, job.must_end ? patience_when_ended : Duration::max());
    if (context.due(job.snapshots.suspension->since + patience)) return false;

    std::vector company{job.id};
    for (size_t at = 0; at < company.size(); ++at) {
        Job& member = jobs.at(company[at]);
        if (has_yet_to_stand(context, member)) return true;
        for (const JobId id : acquaintances.at(member.id)) {
            if (!is_to_be_suspended(jobs.at(id))) {
                if (!context.due(member.snapshots.suspension->since + time_to_join)) return true;
            } else if (std::ranges::find(company, id) == company.end()) {
                company.push_back(id);
            }
        }
    }
    return false;
}

}  // namespace

void review_joint_suspensions(Context& context, Jobs& jobs, const Acquaintances& acquaintances) {
    for (auto& [id, job] : jobs) {
        const bool waits = awaits_peers(context, jobs, acquaintances, job);
        if (std::exchange(job.relations.awaits_peers, waits) != waits) context.touch();
    }
}

void make_way_for(Context& context, Jobs& jobs, const Acquaintances& acquaintances, JobId waiter,
                  PeerWaits::Wait& wait) {
    if (!is_to_be_suspended(jobs.at(waiter)) || !acquaintances.contains(waiter)) return;
    // Doubling finds a distant exchange soon, and never reaches the one after it.
    const uint64_t calls = wait.calls_granted + 1;
    for (const JobId id : acquaintances.at(waiter)) {
        Job& peer = jobs.at(id);
        Snapshots snapshots = snapshots_of(context, peer);
        if (!snapshots.is_standing() || (!wait.name.empty() && wait.name != name_for(jobs.at(waiter), peer.spec.name)))
            continue;
        snapshots.put_off_suspension(calls);
        wait.calls_granted = 2 * calls - 1;
    }
}

}  // namespace ductile::core
