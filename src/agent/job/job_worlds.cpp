#include "agent/job/job_worlds.hpp"

#include <fmt/core.h>
#include <utility>

#include "agent/job/job_state.hpp"
#include "base/error.hpp"
#include "protocol/program_messages.hpp"

namespace ductile::agent {
namespace {

/// The user can spare the first epoch the protocol that it does not need.
std::optional<pmi::Protocol> named_protocol(const Variables& environment) {
    const auto entry = environment.find("DUCTILE_PMI");
    if (entry == environment.end() || entry->second.empty()) return std::nullopt;
    if (entry->second == "pmi1") return pmi::Protocol::pmi1;
    if (entry->second == "pmix") return pmi::Protocol::pmix;
    throw Error(fmt::format("DUCTILE_PMI is \"{}\"; set it to pmi1 or pmix, or unset it", entry->second));
}

}  // namespace

JobWorlds::JobWorlds(JobState& job, int universe)
    : job_(job),
      prefix_(world_prefix(job.id, job.spec)),
      universe_(universe),
      pool_requests_(job.node, job.id, job.spec) {}

void JobWorlds::presume_protocol() {
    protocol_ = named_protocol(job_.environment);
    if (job_.birth) protocol_ = job_.birth->uses_pmix ? pmi::Protocol::pmix : pmi::Protocol::pmi1;
}

void JobWorlds::require_protocol(pmi::Protocol protocol) {
    if (protocol_.value_or(protocol) != protocol) {
        throw Error(
            "its MPI has another launch protocol than the job; build all programs of a job with one MPI, and "
            "unset DUCTILE_PMI");
    }
    protocol_ = protocol;
}

std::shared_ptr<World> JobWorlds::make(const std::string& label, Seats seats, int leaving) {
    World::Observer& observer = *this;
    return std::make_shared<World>(job_.node, observer,
                                   World::Plan{.job = job_.id,
                                               .name = prefix_ + label,
                                               .seats = std::move(seats),
                                               .protocol = protocol_,
                                               .is_crowded = job_.node.binder().is_crowded(leaving * job_.threads()),
                                               .universe = universe_,
                                               .birth = job_.birth});
}

World::Admission JobWorlds::admit(Member& member, const std::shared_ptr<World>& world) const {
    World::Admission admission = world->admit(member.seat.member);
    member.entered_worlds.push_back(world);
    const Variables& own = job_.spec.groups.at(member.seat.group).environment;
    for (const auto& variable : admission.defaults) {
        if (!job_.environment.contains(variable.first) && !own.contains(variable.first))
            admission.variables.insert(variable);
    }
    return admission;
}

void JobWorlds::mpi_state_changed(MemberId id, MpiState state) {
    Member* member = job_.find(id);
    if (member == nullptr) return;
    member->mpi = state;
    job_.snapshots.warn_of_plain_program(*member);
    if (std::exchange(member->has_entered_mpi, true) || member->is_newcomer) return;
    job_.report(*member, Milestone::entered_mpi);
    if (member->rank == 0 && member->link && !member->link->is_welcomed()) {
        job_.node.send(PlainProgramSeen{job_.id});
    }
}

void JobWorlds::member_failed(MemberId id, int status, const std::string& cause) { job_.fail(id, status, cause); }

}  // namespace ductile::agent
