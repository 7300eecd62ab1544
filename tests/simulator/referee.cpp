#include "referee.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/resource_map.hpp"
#include "network.hpp"

namespace ductile::sim {

void Referee::see(const Packet& event) {
    ++counts_[event.kind()];
    event.dispatch<JobStarted, ResizeBegun, ResizeDropped, OfferMade, OfferClosed, EpochStarted, JobEnded>(
        [this](const auto& record) { check(record); });
    state_.apply(event);
    if (const auto joined = event.as<NodeJoined>()) lost_.erase(joined->node);
    note_harm();
}

void Referee::compare(const PoolState& live) const {
    require(Packet(state_).body() == Packet(live).body(), "the fold of the log differs from the live state");
    PoolState fresh = live;
    fresh.recount();
    const auto sums = [](const PoolState& pool) {
        return std::tie(pool.staying, pool.vacant, pool.slots, pool.free_slots);
    };
    require(sums(fresh) == sums(live), "the pool's sums differ from its nodes");
    for (const auto& [id, job] : live.jobs) {
        require(job.nodes == node_set_of(job.seats) && job.future_nodes() == node_set_of(job.future_seats()),
                "the nodes of " + job.name + " differ from its seats");
    }
}

void Referee::crashed(JobId job, MemberId member) {
    jobs_[job].crashed.insert(member);
    note_harm();
}

void Referee::lost(const std::string& node) {
    lost_.insert(node);
    note_harm();
}

void Referee::note_harm() {
    for (const auto& [id, state] : state_.jobs) {
        Job& job = jobs_[id];
        const auto is_hit = [&](const Seat& seat) {
            return job.crashed.contains(seat.member) || lost_.contains(seat.node) || condemned_.contains(seat.node);
        };
        const bool is_committed = state.resize && state.resize->committed;
        job.is_harmed = job.is_harmed || std::ranges::any_of(state.seats, is_hit) ||
                        (is_committed && std::ranges::any_of(state.resize->after, is_hit)) ||
                        (is_committed && std::ranges::any_of(job.transients, is_hit));
    }
}

JobId Referee::root_of(JobId job) const {
    while (state_.jobs.contains(state_.jobs.at(job).parent)) job = state_.jobs.at(job).parent;
    return job;
}

void Referee::check_seats(JobId job, const Seats& seats, std::map<std::string, int> taken) const {
    const JobState& state = state_.jobs.at(job);
    for (const Seat& seat : seats) {
        const auto node = state_.nodes.find(seat.node);
        require(node != state_.nodes.end() && !node->second.draining, "a slot is granted on leaving " + seat.node);
        for (const auto& [id, other] : state_.jobs) {
            if (root_of(id) == root_of(job) || (!other.shape.exclusive && !state.shape.exclusive)) continue;
            const auto is_here = [&seat](const auto& process) { return process.second.node == seat.node; };
            require(std::ranges::none_of(other.processes, is_here), "an exclusive job shares " + seat.node);
        }
        const int more = ++taken[seat.node] * state.threads();
        require(more <= 0 || node->second.used + more <= node->second.slots, "a slot is granted twice on " + seat.node);
    }
}

/// `seats` are all that the job is about to have.
void Referee::check_gpus(JobId job, const Seats& seats) const {
    const Shape& shape = state_.jobs.at(job).shape;
    std::map<std::pair<std::string, int>, int> holders;
    for (const Seat& seat : seats) {
        require(std::ssize(seat.gpus) == shape.gpus_per_process, "a seat has the wrong number of GPUs");
        for (const int gpu : seat.gpus) {
            const bool is_shared_too_much = ++holders[{seat.node, gpu}] > shape.processes_per_gpu;
            require(gpu < state_.nodes.at(seat.node).gpus && !is_shared_too_much, "too few GPUs on " + seat.node);
        }
    }
    for (const auto& [id, other] : state_.jobs) {
        for (const auto& [member, process] : other.processes) {
            for (const int gpu : process.gpus) {
                require(id == job || !holders.contains({process.node, gpu}), "two jobs share a GPU of " + process.node);
            }
        }
    }
}

void Referee::check_shape(const JobState& job, const Seats& seats) const {
    const Shape& shape = job.shape;
    const auto holds = [&job](const SizeSet& limit, size_t number, const char* what) {
        require(limit.empty() || limit.contains(static_cast<int>(number)),
                fmt::format("{} has {} {}, and not {}", job.name, number, what, limit.to_string()));
    };
    std::map<std::string, size_t> counts;
    for (const Seat& seat : seats) ++counts[seat.node];
    holds(shape.cpus, seats.size() * job.threads(), "CPUs");
    holds(shape.nodes, counts.size(), "nodes");
    for (const auto& [node, count] : counts) {
        holds(shape.processes_per_node, count, "processes on a node");
        holds(shape.cpus_per_node, count * job.threads(), "CPUs on a node");
        const auto names_it = [&node = node](const std::string& name) { return is_same_host(name, host_of(node)); };
        require(shape.candidate_hosts.empty() || std::ranges::any_of(shape.candidate_hosts, names_it),
                fmt::format("{} runs on {}, which is no candidate", job.name, node));
    }
}

void Referee::check(const JobStarted& event) const {
    check_seats(event.job, event.seats, {});
    check_gpus(event.job, event.seats);
}

void Referee::check(const ResizeBegun& event) {
    jobs_[event.job].transients = event.transients;
    require(!state_.jobs.at(event.job).resize, "a resize begins during another");
    // A slot that one group of the job gives up may go to another, and a successor shares its member's.
    std::map<std::string, int> vacated;
    for (const MemberId member : event.leavers) --vacated[state_.jobs.at(event.job).processes.at(member).node];
    check_seats(event.job, event.newcomers, vacated);
    check_gpus(event.job, seats_after(state_.jobs.at(event.job).seats, event.newcomers, event.leavers));
}

void Referee::check(const ResizeDropped& event) const {
    const auto& resize = state_.jobs.at(event.job).resize;
    require(resize && !resize->committed, "a resize is dropped that is not under way, or is committed");
}

void Referee::check(const OfferMade& event) { open_offers_[event.offer] = event.slots; }

void Referee::check(const OfferClosed& event) {
    const auto offer = open_offers_.extract(event.offer);
    require(event.granted <= (offer ? offer.mapped() : 0), "more is granted than an open offer holds");
}

void Referee::check(const EpochStarted& event) {
    jobs_[event.job].has_run = true;
    const JobState& job = state_.jobs.at(event.job);
    require(event.from == 0 || (job.resize && job.resize->committed), "an epoch starts without a commit");
    const Seats& seats = event.from == 0 ? job.seats : job.resize->after;
    check_shape(job, seats);
    for (int group = 0; group < std::ssize(job.groups); ++group) {
        const auto size = static_cast<int>(std::ranges::count(seats, group, &Seat::group));
        require(job.groups[group].allowed.contains(size),
                fmt::format("{} runs at the forbidden size {}", job.name, size));
    }
}

void Referee::check(const JobEnded& event) {
    const JobState& state = state_.jobs.at(event.job);
    const Job& job = jobs_[event.job];
    require(state.phase != JobPhase::ended, state.name + " ends twice");
    const bool missed_deadline = job.has_stalled && (!job.has_run || (state.resize && state.resize->committed) ||
                                                     event.cause.find("the end made no progress") != std::string::npos);
    require(event.status == 0 || state.phase == JobPhase::waiting || job.is_harmed || missed_deadline ||
                excused_.contains(state.name) || state.parent != 0 || state.snapshots.is_suspended,
            fmt::format("{} failed although no fault touched it: {}", state.name, event.cause));
    require((event.status == suspended_status) == state.snapshots.is_suspended, state.name + " has the wrong status");
    require(event.status == 0 || !event.cause.empty(), state.name + " failed without a cause");
}

}  // namespace ductile::sim
