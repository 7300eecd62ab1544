#include "pmi/pmix_state.hpp"

#include <utility>

#include "base/error.hpp"

namespace ductile::pmi {

// The library has no call for this, but withdrawing no resources does nothing else.
void run_on_library_thread(std::function<void()> work) {
    const pmix_op_cbfunc_t run = [](pmix_status_t /*status*/, void* context) {
        const std::unique_ptr<std::function<void()>> owned(static_cast<std::function<void()>*>(context));
        (*owned)();
    };
    PMIx_server_deregister_resources(nullptr, 0, run, new std::function<void()>(std::move(work)));
}

void Reply::give(pmix_status_t status, const std::string& text) {
    if (send_) run_on_library_thread([send = std::exchange(send_, nullptr), status, text] { send(status, text); });
}

std::shared_ptr<Reply> Reply::with_status(pmix_op_cbfunc_t callback, void* context) {
    return std::make_shared<Reply>(
        [callback, context](pmix_status_t status, const std::string& /*text*/) { callback(status, context); });
}

std::shared_ptr<Reply> Reply::with_data(pmix_modex_cbfunc_t callback, void* context) {
    return std::make_shared<Reply>([callback, context](pmix_status_t status, const std::string& data) {
        give_data(callback, context, status, data);
    });
}

void give_data(pmix_modex_cbfunc_t callback, void* context, pmix_status_t status, const std::string& data) {
    if (data.empty()) return callback(status, nullptr, 0, context, nullptr, nullptr);
    auto* kept = new std::string(data);
    const pmix_release_cbfunc_t release = [](void* released) { delete static_cast<std::string*>(released); };
    callback(status, kept->data(), kept->size(), context, release, kept);
}

Fence ServedWorld::next_fence(const std::string& kind, const std::set<int>& ranks) {
    std::string among = kind + " of " + (ranks.empty() ? "all" : "");
    std::set<int> nodes;
    for (const int rank : ranks) {
        if (rank < 0 || rank >= layout.size()) throw Error("a PMIx " + kind + " names rank " + std::to_string(rank));
        nodes.insert(layout.node_of(rank));
        among += std::to_string(rank) + ',';
    }
    return {layout.name() + ' ' + std::to_string(++fences[among]) + ". " + among,
            static_cast<int>(ranks.empty() ? layout.nodes().size() : nodes.size())};
}

PmixState& PmixState::instance() {
    static auto* state = new PmixState;
    return *state;
}

void PmixState::post(std::function<void()> call) {
    {
        const std::lock_guard lock(mutex);
        mailbox.push_back(std::move(call));
    }
    wake();
}

void PmixState::post(const std::string& world, std::function<void(ServedWorld&)> call) {
    post([this, world, call = std::move(call)] {
        const auto served = worlds.find(world);
        try {
            if (served != worlds.end()) call(served->second);
        } catch (const std::exception& error) {
            on_error(world, error.what());
        }
    });
}

pmix_proc_t process_of(const std::string& world, int rank) {
    pmix_proc_t process{};
    world.copy(process.nspace, PMIX_MAX_NSLEN);
    process.rank = static_cast<pmix_rank_t>(rank);
    return process;
}

std::optional<std::set<int>> ranks_in_one_world(const std::vector<pmix_proc_t>& processes) {
    std::set<int> ranks;
    for (const pmix_proc_t& process : processes) {
        if (std::string_view(process.nspace) != processes.front().nspace) return std::nullopt;
        ranks.insert(static_cast<int>(process.rank));
    }
    if (ranks.empty()) return std::nullopt;
    return ranks.contains(static_cast<int>(PMIX_RANK_WILDCARD)) ? std::set<int>() : ranks;
}

void register_world(const Layout& layout, const std::string& folder, const std::string& fabric_key) {
    InfoList info;
    describe_world(info, layout, folder);
    if (!fabric_key.empty()) info.add_text(PMIX_CREDENTIAL, fabric_key);
    check(
        PMIx_server_register_nspace(process_of(layout.name(), 0).nspace, static_cast<int>(layout.local_ranks().size()),
                                    info.data(), info.size(), nullptr, nullptr),
        "register a world");
}

void deregister_world(const std::string& name) {
    // The library forgets its open requests about the world, and a later answer would corrupt its list of them.
    refuse_fetches(name);
    // With a callback this does not wait for the library's thread.
    const pmix_op_cbfunc_t ignore = [](pmix_status_t /*status*/, void* /*context*/) {};
    PMIx_server_deregister_nspace(process_of(name, 0).nspace, ignore, nullptr);
}

}  // namespace ductile::pmi
