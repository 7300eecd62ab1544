#include "model_scheduler.hpp"

#include <algorithm>

#include "protocol/shell_messages.hpp"

namespace ductile::sim {

namespace {

std::string host_for(const Cluster& cluster, const SubmitHelper& order, int id) {
    const NodeTerms terms = cluster.ignores_terms ? NodeTerms() : order.terms.value_or(NodeTerms());
    if (!terms.hosts.empty()) return terms.hosts.front();
    for (const std::string& host : cluster.hosts) {
        if (std::ranges::count(terms.shunned, host) == 0) return host;
    }
    return "h" + std::to_string(id);
}

}  // namespace

bool ModelScheduler::obey(const Packet& order) {
    const bool fails = std::ranges::count(cluster_.failing, order.kind()) > 0;
    const bool lies = std::ranges::count(cluster_.lying, order.kind()) > 0;
    return order
        .dispatch<DescribeAllocation, SubmitHelper, ListHelpers, CancelHelpers, SurveyCluster, ShrinkAllocation>(
            [&](const auto& known) {
                using Answer = decltype(carry_out(known));
                Answer answer = fails ? Answer{} : carry_out(known);
                if (fails || lies) answer = Answer{.error = "the scheduler says no"};
                if constexpr (requires { known.ticket; }) answer.ticket = known.ticket;
                network_.send(shell_link, answer);
                dispatch();
            });
}

int ModelScheduler::idle_slots() {
    int idle = cluster_.slots;
    for (auto& [id, job] : jobs_) {
        if (job.agent != nullptr && !job.agent->is_alive()) job.phase = BatchPhase::ended;
        if (job.phase == BatchPhase::running) idle -= job.order.slots;
    }
    return std::max(idle, 0);
}

bool ModelScheduler::holds_jobs() {
    idle_slots();
    return std::ranges::any_of(jobs_, [](const auto& job) { return job.second.phase != BatchPhase::ended; });
}

void ModelScheduler::dispatch() {
    for (auto& [id, job] : jobs_) {
        if (job.phase != BatchPhase::pending || job.order.slots > idle_slots()) continue;
        job.phase = cluster_.crashes ? BatchPhase::ended : BatchPhase::running;
        if (cluster_.crashes) continue;
        job.agent =
            &join_({.name = host_for(cluster_, job.order, id), .ticket = job.order.ticket, .slots = job.order.slots});
        if (job.order.time_limit) network_.after(*job.order.time_limit, [&job = job] { end(job); });
    }
}

void ModelScheduler::end(Job& job) {
    job.phase = BatchPhase::ended;
    if (job.agent != nullptr && job.agent->is_alive()) job.agent->sever({});
}

AllocationDescribed ModelScheduler::carry_out(const DescribeAllocation& /*order*/) const {
    return {cluster_.time_left};
}

SubmitAnswered ModelScheduler::carry_out(const SubmitHelper& order) {
    const int id = static_cast<int>(jobs_.size()) + 1;
    jobs_[id] = {order};
    return {.id = std::to_string(id)};
}

HelpersListed ModelScheduler::carry_out(const ListHelpers& /*order*/) {
    HelpersListed listed;
    if (cluster_.blank_lists-- > 0) return listed;
    idle_slots();
    for (const auto& [id, job] : jobs_) {
        listed.jobs.push_back({std::to_string(id), job.phase, job.phase == BatchPhase::pending ? "Resources" : ""});
    }
    return listed;
}

CancelAnswered ModelScheduler::carry_out(const CancelHelpers& order) {
    for (const std::string& id : order.ids) end(jobs_.at(std::stoi(id)));
    return {};
}

ClusterSurveyed ModelScheduler::carry_out(const SurveyCluster& /*order*/) { return {{idle_slots()}, cluster_.waiting}; }

ShrinkAnswered ModelScheduler::carry_out(const ShrinkAllocation& /*order*/) { return {}; }

}  // namespace ductile::sim
