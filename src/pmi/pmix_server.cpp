#include "pmi/pmix_server.hpp"

#include <dlfcn.h>
#include <pmix.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <span>
#include <utility>

#include "pmi/pmix_repairs.hpp"
#include "pmi/pmix_state.hpp"

namespace ductile::pmi {
namespace {

void run_fence(ServedWorld& world, const std::set<int>& ranks, std::string part, const std::shared_ptr<Reply>& reply) {
    const Fence fence = world.next_fence("fence", ranks);
    // The library has the data of its own clients already.
    if (fence.parties == 1) return reply->give(PMIX_SUCCESS);
    const bool collects_all = ranks.empty() && !part.empty();
    if (collects_all && world.host.directory() != nullptr)
        return collect_on_demand(world.layout, fence, std::move(part), reply);
    world.host.exchange(fence.tag, fence.parties, std::move(part),
                        [reply](const std::string& all_parts) { reply->give(PMIX_SUCCESS, all_parts); });
}

pmix_status_t on_fence(const pmix_proc_t* array, size_t count, const pmix_info_t* /*infos*/, size_t /*info_count*/,
                       char* data, size_t bytes, pmix_modex_cbfunc_t callback, void* context) {
    const std::string part = bytes > 0 ? std::string(data, bytes) : std::string();
    std::free(data);  // Unlike the other arguments, it is ours.
    std::vector<pmix_proc_t> processes(array, array + count);
    const bool is_intracommunicator =
        std::erase_if(processes, [](const pmix_proc_t& process) { return process.rank == PMIX_RANK_INVALID; }) > 0;
    if (processes.empty()) return PMIX_ERR_BAD_PARAM;
    const auto reply = Reply::with_data(callback, context);
    if (const auto ranks = ranks_in_one_world(processes)) {
        PmixState::instance().post(processes.front().nspace, [ranks = *ranks, part, reply](ServedWorld& world) {
            run_fence(world, ranks, part, reply);
        });
    } else {
        // Connections are counted by their intercommunicators.
        post_meeting(processes.data(), processes.size(), !is_intracommunicator, part, reply);
    }
    return PMIX_SUCCESS;
}

pmix_status_t on_connected(const pmix_proc_t* process, void* /*object*/, pmix_op_cbfunc_t /*done*/, void* /*context*/) {
    const int rank = static_cast<int>(process->rank);
    PmixState::instance().post(process->nspace,
                               [rank](ServedWorld& world) { world.host.rank_began(rank, Protocol::pmix); });
    return PMIX_OPERATION_SUCCEEDED;
}

pmix_status_t on_finalized(const pmix_proc_t* process, void* /*object*/, pmix_op_cbfunc_t /*done*/, void* /*context*/) {
    const int rank = static_cast<int>(process->rank);
    PmixState::instance().post(process->nspace, [rank](ServedWorld& world) { world.host.rank_finalized(rank); });
    return PMIX_OPERATION_SUCCEEDED;
}

/// Open MPI 5 explains its errors only in this way.
void on_log(const pmix_proc_t* process, const pmix_info_t* entries, size_t count, const pmix_info_t* /*directives*/,
            size_t /*directive_count*/, pmix_op_cbfunc_t done, void* context) {
    for (const pmix_info_t& entry : std::span(entries, count)) {
        if (entry.value.type != PMIX_STRING || entry.value.data.string == nullptr) continue;
        const std::string text = entry.value.data.string;
        PmixState::instance().post(process->nspace, [text](ServedWorld& world) { world.host.rank_logged(text); });
    }
    // The library holds a lock that `done` takes.
    if (done != nullptr) PmixState::instance().post([done, context] { done(PMIX_SUCCESS, context); });
}

pmix_status_t on_abort(const pmix_proc_t* process, void* /*object*/, int code, const char* /*text*/,
                       pmix_proc_t* /*targets*/, size_t /*count*/, pmix_op_cbfunc_t done, void* context) {
    const int rank = static_cast<int>(process->rank);
    PmixState::instance().post(process->nspace,
                               [rank, code](ServedWorld& world) { world.host.rank_aborted(rank, code); });
    done(PMIX_SUCCESS, context);
    return PMIX_SUCCESS;
}

/// The libpmix of the portable tarball cannot know where its plugins and texts are, and a site's PMIX_PREFIX would lead
/// it to those of another release.
void locate_bundled_library(InfoList& info) {
    Dl_info library{};
    if (::dladdr(PMIx_Get_version(), &library) == 0) return;
    const std::string prefix = std::filesystem::path(library.dli_fname).parent_path().parent_path().lexically_normal();
    if (prefix.ends_with("/libexec/ductile/bundled")) info.add_text(PMIX_PREFIX, prefix);
}

}  // namespace

PmixServer::PmixServer(const std::string& node, const std::string& temporary_folder, Wake wake, Fetch fetch,
                       OnError on_error)
    : state_(PmixState::instance()) {
    state_.wake = std::move(wake);
    state_.fetch = std::move(fetch);
    state_.on_error = std::move(on_error);
    state_.module = {
        .client_connected = on_connected, .client_finalized = on_finalized, .abort = on_abort, .fence_nb = on_fence};
    state_.module.log = on_log;
    add_dynamic_functions(state_.module);
    add_group_functions(state_.module);
    add_address_functions(state_.module);
    repair_libpmix();
    // The shared-memory stores would make files for each world, and keep some of them until the server ends.
    ::setenv("PMIX_MCA_gds", "hash", 1);
    // MPI_Comm_disconnect is a fence, which the library would keep to itself when all its ranks are on this node.
    ::setenv("PMIX_MCA_pmix_server_fence_localonly_opt", "0", 1);

    InfoList info;
    info.add_text(PMIX_SERVER_NSPACE, "ductile-agent-" + std::to_string(::getpid()));
    info.add_rank(PMIX_SERVER_RANK, 0);
    info.add_text(PMIX_HOSTNAME, node);
    info.add_flag(PMIX_HOSTNAME_KEEP_FQDN, true);
    info.add_text(PMIX_SERVER_TMPDIR, temporary_folder);
    info.add_text(PMIX_SYSTEM_TMPDIR, temporary_folder);
    locate_bundled_library(info);
    check(PMIx_server_init(&state_.module, info.data(), info.size()), "start a server");
}

void PmixServer::deliver() {
    std::unique_lock lock(state_.mutex);
    const auto calls = std::exchange(state_.mailbox, {});
    lock.unlock();
    for (const auto& call : calls) call();
}

void PmixServer::export_rank(const std::string& world, int rank, const OnExported& done) {
    state_.worlds.contains(world) ? pmi::export_rank(world, rank, done) : done(std::nullopt);
}

void PmixServer::forget_remote(const std::string& world) {
    if (state_.remote_worlds.erase(world) > 0) deregister_world(world);
}

PmixServer::Namespace::Namespace(PmixServer& server, const Layout& layout, Host& host, const std::string& folder,
                                 const std::string& fabric_key)
    : layout_(layout) {
    register_world(layout, folder, fabric_key);
    for (const int rank : layout.local_ranks()) {
        const pmix_proc_t process = process_of(layout.name(), rank);
        check(PMIx_server_register_client(&process, ::geteuid(), ::getegid(), nullptr, nullptr, nullptr),
              "register a rank");
    }
    server.state_.worlds.emplace(layout.name(), ServedWorld{layout, host, fabric_key});
}

PmixServer::Namespace::~Namespace() {
    PmixState::instance().worlds.erase(layout_.name());
    // Its clients are not deregistered one by one. If libpmix 4.2 had yet to see a client's socket end, it would close
    // it while still watching it, and then be deaf to the next connection that gets the same descriptor.
    deregister_world(layout_.name());
}

std::map<std::string, std::string> PmixServer::Namespace::environment(int rank) const {
    const pmix_proc_t process = process_of(layout_.name(), rank);
    char** entries = nullptr;
    check(PMIx_server_setup_fork(&process, &entries), "prepare a rank's environment");
    std::map<std::string, std::string> variables;
    for (char** entry = entries; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        variables.emplace(text.substr(0, text.find('=')), text.substr(text.find('=') + 1));
        std::free(*entry);
    }
    std::free(static_cast<void*>(entries));
    variables[fabric_key_variable] = PmixState::instance().worlds.at(layout_.name()).fabric_key;
    return variables;
}

}  // namespace ductile::pmi
