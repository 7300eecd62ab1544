// libpmix calls the functions of `module` on its own thread. They copy their arguments into a mailbox and return;
// `deliver` does the rest on the owner's thread. A function that is left out is answered with "not supported".

#include "pmi/pmix_server.hpp"

#include <unistd.h>

#include <cstdlib>
#include <deque>
#include <mutex>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "pmi/loopback_peer.hpp"
#include "pmi/pmix_info.hpp"

namespace ductile::pmi {
namespace {

pmix_proc_t process_of(const Layout& layout, int rank) {
    pmix_proc_t process{};
    layout.name().copy(process.nspace, PMIX_MAX_NSLEN);
    process.rank = static_cast<pmix_rank_t>(rank);
    return process;
}

/// A fence that all its local ranks have entered. They hear of a failure if it is dropped without a result.
class Fence {
public:
    Fence(pmix_modex_cbfunc_t callback, void* context) : callback_(callback), context_(context) {}
    Fence(const Fence&) = delete;
    Fence& operator=(const Fence&) = delete;
    ~Fence() {
        if (callback_ != nullptr) callback_(PMIX_ERR_UNREACH, nullptr, 0, context_, nullptr, nullptr);
    }

    void complete(const std::string& data) {
        auto* kept = new std::string(data);
        std::exchange(callback_, nullptr)(
            PMIX_SUCCESS, kept->data(), kept->size(), context_,
            [](void* released) { delete static_cast<std::string*>(released); }, kept);
    }

private:
    pmix_modex_cbfunc_t callback_;
    void* context_;
};

struct ServedWorld {
    const Layout& layout;
    Host& host;
    std::map<std::string, int> fences;  ///< How many there have been among each set of ranks.

    /// No ranks stands for all.
    void run_fence(const std::set<int>& ranks, std::string part, const std::shared_ptr<Fence>& fence) {
        std::string among = "all";
        size_t parties = layout.nodes().size();
        if (!ranks.empty()) {
            std::set<int> nodes;
            among.clear();
            for (const int rank : ranks) {
                if (rank < 0 || rank >= layout.size()) return;
                nodes.insert(layout.node_of(rank));
                among += std::to_string(rank) + ',';
            }
            parties = nodes.size();
        }
        if (parties == 1) return fence->complete(part);
        host.exchange(layout.name() + " fence " + std::to_string(++fences[among]) + " of " + among,
                      static_cast<int>(parties), std::move(part),
                      [fence](const std::string& all_parts) { fence->complete(all_parts); });
    }
};

}  // namespace

struct PmixServer::State {
    using Call = std::function<void(ServedWorld&)>;

    /// Never destroyed: the library's threads run until the process is gone.
    static State& instance() {
        static auto* state = new State;
        return *state;
    }

    void post(const char* world, Call call) {
        {
            const std::lock_guard lock(mutex);
            mailbox.emplace_back(world, std::move(call));
        }
        wake();
    }

    static pmix_status_t on_connected(const pmix_proc_t* process, void* /*object*/, pmix_op_cbfunc_t /*done*/,
                                      void* /*context*/) {
        const int rank = static_cast<int>(process->rank);
        instance().post(process->nspace, [rank](ServedWorld& world) { world.host.rank_began(rank, Protocol::pmix); });
        return PMIX_OPERATION_SUCCEEDED;
    }

    static pmix_status_t on_finalized(const pmix_proc_t* process, void* /*object*/, pmix_op_cbfunc_t /*done*/,
                                      void* /*context*/) {
        const int rank = static_cast<int>(process->rank);
        instance().post(process->nspace, [rank](ServedWorld& world) { world.host.rank_finalized(rank); });
        return PMIX_OPERATION_SUCCEEDED;
    }

    static pmix_status_t on_abort(const pmix_proc_t* process, void* /*object*/, int code, const char* /*text*/,
                                  pmix_proc_t* /*targets*/, size_t /*count*/, pmix_op_cbfunc_t done, void* context) {
        const int rank = static_cast<int>(process->rank);
        instance().post(process->nspace, [rank, code](ServedWorld& world) { world.host.rank_aborted(rank, code); });
        done(PMIX_SUCCESS, context);
        return PMIX_SUCCESS;
    }

    static pmix_status_t on_fence(const pmix_proc_t* processes, size_t count, const pmix_info_t* /*info*/,
                                  size_t /*info_count*/, char* data, size_t bytes, pmix_modex_cbfunc_t done,
                                  void* context) {
        const std::string part = bytes > 0 ? std::string(data, bytes) : std::string();
        std::free(data);  // Unlike the other arguments, it is ours.
        std::set<int> ranks;
        bool is_of_all = false;
        for (size_t i = 0; i < count; ++i) {
            if (std::string_view(processes[i].nspace) != processes[0].nspace) return PMIX_ERR_NOT_SUPPORTED;
            is_of_all = is_of_all || processes[i].rank == PMIX_RANK_WILDCARD;
            ranks.insert(static_cast<int>(processes[i].rank));
        }
        if (is_of_all) ranks.clear();
        instance().post(processes[0].nspace, [ranks, part, fence = std::make_shared<Fence>(done, context)](
                                                 ServedWorld& world) { world.run_fence(ranks, part, fence); });
        return PMIX_SUCCESS;
    }

    pmix_server_module_t module{
        .client_connected = on_connected, .client_finalized = on_finalized, .abort = on_abort, .fence_nb = on_fence};
    Wake wake;
    std::mutex mutex;
    std::deque<std::pair<std::string, Call>> mailbox;
    std::map<std::string, ServedWorld> worlds;
};

PmixServer::PmixServer(const std::string& node, const std::string& temporary_folder, Wake wake)
    : state_(State::instance()) {
    state_.wake = std::move(wake);
    admit_only_this_user();
    // The shared-memory stores would make files for each world, and keep some of them until the server ends.
    ::setenv("PMIX_MCA_gds", "hash", 1);

    InfoList info;
    info.add_text(PMIX_SERVER_NSPACE, "ductile-agent-" + std::to_string(::getpid()));
    info.add_rank(PMIX_SERVER_RANK, 0);
    info.add_text(PMIX_HOSTNAME, node);
    info.add_flag(PMIX_HOSTNAME_KEEP_FQDN, true);
    info.add_text(PMIX_SERVER_TMPDIR, temporary_folder);
    info.add_text(PMIX_SYSTEM_TMPDIR, temporary_folder);
    check(PMIx_server_init(&state_.module, info.data(), info.size()), "start a server");
}

void PmixServer::deliver() {
    std::unique_lock lock(state_.mutex);
    const auto calls = std::exchange(state_.mailbox, {});
    lock.unlock();
    for (const auto& [name, call] : calls) {
        const auto world = state_.worlds.find(name);
        if (world != state_.worlds.end()) call(world->second);
    }
}

PmixServer::Namespace::Namespace(PmixServer& server, const Layout& layout, Host& host, const std::string& folder)
    : server_(server), layout_(layout) {
    InfoList info;
    describe_world(info, layout, folder);
    check(PMIx_server_register_nspace(process_of(layout, 0).nspace, static_cast<int>(layout.local_ranks().size()),
                                      info.data(), info.size(), nullptr, nullptr),
          "register a world");
    for (const int rank : layout.local_ranks()) {
        const pmix_proc_t process = process_of(layout, rank);
        check(PMIx_server_register_client(&process, ::geteuid(), ::getegid(), nullptr, nullptr, nullptr),
              "register a rank");
    }
    server.state_.worlds.emplace(layout.name(), ServedWorld{layout, host});
}

PmixServer::Namespace::~Namespace() {
    server_.state_.worlds.erase(layout_.name());
    // With a callback these do not wait for the library's thread.
    const pmix_op_cbfunc_t ignore = [](pmix_status_t /*status*/, void* /*context*/) {};
    for (const int rank : layout_.local_ranks()) {
        const pmix_proc_t process = process_of(layout_, rank);
        PMIx_server_deregister_client(&process, ignore, nullptr);
    }
    PMIx_server_deregister_nspace(process_of(layout_, 0).nspace, ignore, nullptr);
}

std::map<std::string, std::string> PmixServer::Namespace::environment(int rank) const {
    const pmix_proc_t process = process_of(layout_, rank);
    char** entries = nullptr;
    check(PMIx_server_setup_fork(&process, &entries), "prepare a rank's environment");
    std::map<std::string, std::string> variables;
    for (char** entry = entries; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        variables.emplace(text.substr(0, text.find('=')), text.substr(text.find('=') + 1));
        std::free(*entry);
    }
    std::free(static_cast<void*>(entries));
    return variables;
}

}  // namespace ductile::pmi
