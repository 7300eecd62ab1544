#include "core/spawn/meetings.hpp"

#include <algorithm>
#include <set>

namespace ductile::core {
namespace {

bool has_rank(const JobState& job, int rank) { return rank >= 0 && rank < job.size(); }

}  // namespace

void Meetings::serve(const Caller& caller, const Meeting& meeting) {
    Occasion occasion{meeting.participants, meeting.disconnects};
    std::sort(occasion.participants.begin(), occasion.participants.end());
    Arrivals& arrivals = state_.meetings[occasion];
    arrivals.callers.push_back(caller);
    arrivals.data += meeting.data;
}

// There is no deadline: as in any collective, a rank may come late for as long as it works.
bool Meetings::settle(const Occasion& occasion, const Arrivals& arrivals) {
    NodeNames awaited;
    std::set<JobId> present;
    bool can_succeed = true;
    for (const auto& [id, rank] : occasion.participants) {
        const Job* job = live_job(jobs_, id);
        if (job == nullptr || (rank && !has_rank(context_.job(id), *rank))) {
            // A job that has gone is as disconnected as it can be.
            can_succeed = can_succeed && occasion.disconnects;
            continue;
        }
        present.insert(id);
        const Seats& seats = context_.job(job->id).seats;
        awaited.merge(rank ? NodeNames{seats[static_cast<size_t>(*rank)].node} : nodes_of(seats));
    }
    for (const Caller& caller : arrivals.callers) awaited.erase(caller.node);
    if (can_succeed && !awaited.empty()) return false;

    for (auto one = present.begin(); occasion.disconnects && one != present.end(); ++one) {
        for (auto other = std::next(one); other != present.end(); ++other) connections_.disconnect(*one, *other);
    }
    context_.touch();
    for (const Caller& caller : arrivals.callers) {
        can_succeed ? caller.grant(context_, arrivals.data) : caller.refuse(context_);
    }
    return true;
}

void Meetings::serve(const Caller& caller, const RankSought& sought) {
    const Job& job = jobs_.at(caller.job);
    if (!has_rank(context_.job(job.id), sought.rank.value_or(0))) return caller.refuse(context_);
    Audience& audience = state_.audiences[sought.world];
    audience.job = job.id;
    audience.epoch = context_.job(job.id).epoch;
    audience.nodes.insert(caller.node);
    if (!sought.rank) return introduce(caller, "");
    state_.seekers[++state_.last_call] = caller;
    context_.send(NodeNames{context_.job(job.id).seats[static_cast<size_t>(*sought.rank)].node},
                  RankSought{job.id, state_.last_call, sought.world, sought.rank});
}

void Meetings::receive(const RankExported& exported) {
    const auto seeker = state_.seekers.extract(exported.call);
    if (!seeker) return;
    exported.data ? introduce(seeker.mapped(), *exported.data) : seeker.mapped().refuse(context_);
}

void Meetings::introduce(const Caller& caller, const std::string& data) {
    caller.grant(context_, data, context_.job(caller.job).seats);
}

void Meetings::review() {
    std::erase_if(state_.meetings, [this](const auto& meeting) { return settle(meeting.first, meeting.second); });
    std::erase_if(state_.seekers, [this](const auto& seeker) {
        if (live_job(jobs_, seeker.second.job) != nullptr) return false;
        seeker.second.refuse(context_);
        return true;
    });
    std::erase_if(state_.audiences, [this](const auto& audience) {
        const JobId job = audience.second.job;
        if (live_job(jobs_, job) != nullptr && context_.job(job).epoch == audience.second.epoch) return false;
        context_.send(audience.second.nodes, ForgetWorld{audience.first});
        return true;
    });
}

}  // namespace ductile::core
