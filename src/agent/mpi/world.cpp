#include "agent/mpi/world.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include "agent/files/launching.hpp"
#include "agent/job/local_job.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "io/descriptors.hpp"
#include "link/channel.hpp"

namespace ductile::agent {
namespace {

/// The library that tells of MPI_Comm_disconnect. Without it, children count as connected for as long as they run.
std::optional<std::string> disconnect_watcher() {
    const std::string path = libexec_path("ductile-spawned.so");
    // LD_PRELOAD has no way to quote its separators.
    if (path.find_first_of(": ") != std::string::npos || ::access(path.c_str(), R_OK) != 0) return std::nullopt;
    return path;
}

/// Spawned jobs have their parent's.
std::string fabric_key(const JobSpec& spec, const std::string& world) {
    const Variables& given = spec.groups.front().environment;
    if (const auto found = given.find(pmi::fabric_key_variable); found != given.end()) return found->second;
    return fmt::format("{:016x}-{:016x}", pmi::digest(world), pmi::digest("key of " + world));
}

void remove_files(const std::vector<std::string>& files) {
    for (const std::string& file : files) ::unlink(file.c_str());
}

}  // namespace

World::World(LocalJob& job, const std::string& label, SharedSeats seats, int leaving)
    : job_(job),
      shared_seats_(std::move(seats)),
      is_crowded_(job.node.binder().plan().is_crowded(job.id, leaving)),
      layout_(layout_of(job.world_prefix + label, seats_, job.node.name, job.universe)) {
    for (const int rank : layout_.local_ranks()) ranks_[member_at(rank)] = rank;
    pmi::Host& host = *this;
    if (job_.protocol != pmi::Protocol::pmix) {
        pmi1_.emplace(
            layout_, host, [this](int rank, const std::string& line) { write_pmi(rank, line); },
            job_.birth ? job_.birth->values : Variables());
        // A run of the same command has the same names, and MPICH 5 would take up what a killed one has left.
        remove_files(pmi1_->shared_files());
    }
    if (job_.protocol != pmi::Protocol::pmi1) {
        folder_.emplace(job.node.scratch);
        pmix_.emplace(job.node.pmix(), layout_, host, folder_->path(), fabric_key(job_.spec, layout_.name()));
    }
}

World::~World() {
    if (addresses_) addresses_->close();
    if (pmi1_) remove_files(pmi1_->shared_files());
}

World::Admission World::admit(MemberId member) {
    const int rank = rank_of(member);
    Admission admission;
    if (pmix_) admit_to_pmix(rank, admission);
    if (pmi1_) admit_to_pmi1(rank, admission);
    return admission;
}

void World::admit_to_pmi1(int rank, Admission& admission) {
    auto [ours, theirs] = link::socket_pair(SOCK_STREAM);
    io::set_nonblocking(ours.get());
    PmiSocket& entry = pmi_sockets_[rank];
    entry.readable = job_.node.loop.when_readable(ours.get(), [this, rank] { read_pmi(rank); });
    entry.socket = std::move(ours);
    admission.pmi_socket = std::move(theirs);
    admission.variables.insert({
        {"PMI_RANK", std::to_string(rank)},
        {"PMI_SIZE", std::to_string(layout_.size())},
        // MPICH 5 refuses to choose where PMIx is offered too.
        {"MPIR_CVAR_PMI_VERSION", "1"},
        {"MPI_LOCALRANKID", std::to_string(layout_.local_rank_of(rank))},
        {"MPI_LOCALNRANKS", std::to_string(layout_.local_ranks().size())},
    });
    if (!job_.birth) return;
    admission.variables["PMI_SPAWNED"] = "1";
    if (const auto watcher = disconnect_watcher()) admission.preload = *watcher;
}

void World::admit_to_pmix(int rank, Admission& admission) const {
    if (!pmix_ || !folder_) return;
    admission.variables = pmix_->environment(rank);
    admission.variables.insert({
        // Open MPI 4 would otherwise take itself for a singleton, or for a task of the scheduler's.
        {"OMPI_MCA_ess", "pmi"},
        {"OMPI_MCA_schizo", "ompi"},
        {"OMPI_MCA_orte_bound_at_launch", "1"},
        // The agent decides which addresses travel with the fence: see pmi/pmix_addresses.cpp.
        {"OMPI_MCA_pmix_base_async_modex", "0"},
        {"OMPI_MCA_pmix_base_collect_data", "1"},
        {"OMPI_UNIVERSE_SIZE", std::to_string(layout_.universe())},
        // Wrapper scripts read these.
        {"OMPI_COMM_WORLD_RANK", std::to_string(rank)},
        {"OMPI_COMM_WORLD_SIZE", std::to_string(layout_.size())},
        {"OMPI_COMM_WORLD_LOCAL_RANK", std::to_string(layout_.local_rank_of(rank))},
        {"OMPI_COMM_WORLD_NODE_RANK", std::to_string(layout_.local_rank_of(rank))},
        {"OMPI_COMM_WORLD_LOCAL_SIZE", std::to_string(layout_.local_ranks().size())},
    });
    const Variables& own = job_.spec.groups.at(seats_.at(rank).group).environment;
    const auto suggest = [&](const std::string& name, const std::string& value) {
        if (!job_.environment.contains(name) && !own.contains(name)) admission.variables.emplace(name, value);
    };
    // Open MPI leaves it to its launcher to remove these files.
    for (const char* component : {"btl_vader", "btl_sm", "osc_rdma", "osc_sm", "osc_ucx"}) {
        suggest(fmt::format("OMPI_MCA_{}_backing_directory", component), folder_->path());
    }
    // Under its own launcher, standard output is a terminal and so is buffered by line. Version 5 has the second name.
    suggest("OMPI_MCA_ess_base_stream_buffering", "1");
    suggest("OMPI_MCA_ompi_stream_buffering", "1");
    suggest("OMPI_MCA_mpi_yield_when_idle", is_crowded_ ? "1" : "0");
}

void World::read_pmi(int rank) {
    const auto entry = pmi_sockets_.find(rank);
    if (entry == pmi_sockets_.end() || !pmi1_) return;
    std::string bytes;
    try {
        if (io::read_some(entry->second.socket.get(), bytes)) return pmi1_->receive(rank, bytes);
    } catch (const Error& error) {
        job_.fail(member_at(rank), 1, error.what());
    }
    pmi_sockets_.erase(entry);
}

void World::write_pmi(int rank, const std::string& line) {
    const auto entry = pmi_sockets_.find(rank);
    if (entry == pmi_sockets_.end()) return;
    // A client reads each answer before it asks again, so there is always room.
    const ssize_t count = ::send(entry->second.socket.get(), line.data(), line.size(), MSG_NOSIGNAL);
    if (count < 0 ? errno == EAGAIN : static_cast<size_t>(count) < line.size()) {
        job_.fail(member_at(rank), 1, "does not read the answers on its PMI socket");
    }
}

void World::catch_up(MemberId member) {
    read_pmi(rank_of(member));
    if (pmix_) job_.node.pmix().deliver();
}

void World::finish_fence(const FenceData& fence) {
    if (const auto entry = fences_.extract(fence.tag)) entry.mapped()(fence.data);
}

void World::rank_logged(const std::string& text) { job_.warn(text, "its MPI says:\n" + std::string(trim(text))); }

void World::rank_began(int rank, pmi::Protocol protocol) {
    if (Member* member = job_.find(member_at(rank))) {
        member->mpi = MpiState::initialized;
        job_.warn_of_plain_program(*member);
        if (!member->milestone && member->role == Role::founder) job_.reporter.reached(*member, Milestone::entered_mpi);
        const bool is_plain = member->rank == 0 && !member->is_newcomer && member->link && !member->link->is_welcomed();
        if (is_plain) job_.send(PlainProgramSeen{job_.id});
    }
    if (!spoken_) spoken_ = protocol;
    if (spoken_ == protocol) return;
    job_.fail(member_at(rank), 1,
              "uses another MPI library than its neighbours: one speaks PMI-1, as MPICH does, and one "
              "PMIx, as Open MPI does; build all programs of a job with one MPI");
}

void World::rank_finalized(int rank) {
    if (Member* member = job_.find(member_at(rank))) member->mpi = MpiState::finalized;
}

void World::rank_asked_unknown(int rank, const std::string& request) {
    job_.warn(
        "unknown PMI request",
        fmt::format("the MPI of rank {} asked its launcher for \"{}\", which Ductile does not know and has refused",
                    rank, request));
}

pmi::Directory* World::directory() {
    const int count = static_cast<int>(layout_.nodes().size());
    if (addresses_ || count <= job_.node.fan_out) return addresses_.get();
    std::vector<NodeId> ids;
    ids.reserve(layout_.nodes().size());
    for (int node = 0; node < count; ++node) ids.push_back(seats_.at(layout_.ranks_on(node).front()).node_id);
    addresses_ = job_.addresses.open(layout_.name(), std::move(ids), [this](int node, const std::string& cause) {
        // libpmix does not say which rank has asked.
        for (const auto& [member, rank] : ranks_) {
            if (job_.find(member) == nullptr) continue;
            const std::string& name = layout_.nodes().at(node);
            return job_.fail(member, 1, fmt::format("cannot get the addresses of the ranks on {}: {}", name, cause),
                             true);
        }
    });
    return addresses_.get();
}

pmi::Outside& World::outside() { return *job_.pool_requests; }

void World::rank_aborted(int rank, int code) {
    // A status has eight bits, and a failure must not turn into a success by losing the others.
    const int status = code != 0 && (code & 0xff) == 0 ? 1 : code & 0xff;
    job_.fail(member_at(rank), status, fmt::format("called MPI_Abort with code {}", code));
}

void World::exchange(const std::string& tag, int parties, std::string part, OnExchanged done) {
    fences_[tag] = std::move(done);
    job_.send(FenceData{.job = job_.id, .tag = tag, .parties = parties, .data = std::move(part)},
              parties == std::ssize(nodes_) ? nodes_ : NodeSet());
}

}  // namespace ductile::agent
