// How a rank gets the addresses of a rank on another node, where no fence has brought them: PMIx's direct modex.
//
// Open MPI is always told that its first fence collects all addresses. Told otherwise, it expects other keys of its
// peers, and two worlds that were told differently could not connect. In a world with a Directory that fence then
// carries only those of rank 0's node, since every rank reads a key of rank 0's. libpmix asks for what it misses.
//
// It does not ask again for a value that has changed. So a later such fence, as Open MPI 5 has, carries the data of
// the nodes where something has.

#include <algorithm>

#include "base/binary.hpp"
#include "pmi/pmix_state.hpp"

namespace ductile::pmi {
namespace {

using DataByRank = std::map<int, std::string>;

/// Only the first answer counts. libpmix takes it on any thread, and before any call that is made later.
void answer_fetch(uint64_t id, pmix_status_t status, const std::string& data = "") {
    PmixState& state = PmixState::instance();
    const std::lock_guard lock(state.mutex);
    if (const auto fetch = state.open_fetches.extract(id)) {
        give_data(fetch.mapped().callback, fetch.mapped().context, status, data);
    }
}

void fetch_from_directory(uint64_t id, const ServedWorld& world, std::optional<int> rank) {
    Directory* directory = world.host.directory();
    // Otherwise libpmix has all that there is.
    const bool is_left = directory != nullptr && rank && *rank < world.layout.size() &&
                         !std::ranges::binary_search(world.layout.local_ranks(), *rank);
    if (!is_left) return answer_fetch(id, PMIX_ERR_NOT_FOUND);
    directory->fetch(world.layout.node_of(*rank), [id, rank = *rank](std::string_view left) {
        std::string data;
        while (!left.empty()) data = binary::read<DataByRank>(left)[rank];
        answer_fetch(id, data.empty() ? PMIX_ERR_NOT_FOUND : PMIX_SUCCESS, data);
    });
}

void enter_collection(ServedWorld& world, const DataByRank& exported, const Fence& fence, const std::string& part,
                      const std::shared_ptr<Reply>& reply) {
    std::string committed;
    binary::write(committed, exported);
    const bool has_changed = committed != world.left;
    const bool travels = world.left.empty() ? world.layout.local_ranks().front() == 0 : has_changed;
    Directory* directory = world.host.directory();
    directory->leave(has_changed ? committed : "");
    world.left = std::move(committed);
    world.host.exchange(fence.tag, fence.parties, travels ? part : "", [directory, reply](const std::string& parts) {
        directory->pass_fence();
        reply->give(PMIX_SUCCESS, parts);
    });
}

/// Only the coordinator knows where the ranks of a world without a rank here are.
void fetch_from_pool(uint64_t id, const Outside::Participant& target) {
    PmixState::instance().fetch(target, [id](const std::optional<Layout>& layout, const std::string& data) {
        if (!layout) return answer_fetch(id, PMIX_ERR_NOT_FOUND);
        try {
            if (PmixState::instance().remote_worlds.insert(layout->name()).second) register_world(*layout);
            answer_fetch(id, PMIX_SUCCESS, data);
        } catch (const Error&) {
            answer_fetch(id, PMIX_ERROR);
        }
    });
}

pmix_status_t on_direct_modex(const pmix_proc_t* process, const pmix_info_t* /*infos*/, size_t /*count*/,
                              pmix_modex_cbfunc_t callback, void* context) {
    Outside::Participant target{.world = process->nspace};
    if (process->rank <= INT32_MAX) target.rank = static_cast<int>(process->rank);

    PmixState& state = PmixState::instance();
    std::unique_lock lock(state.mutex);
    // When a world is registered, libpmix 4.2 repeats the open requests about it, and a second answer is fatal.
    const auto is_the_same = [context](const auto& open) { return open.second.context == context; };
    if (std::ranges::any_of(state.open_fetches, is_the_same)) return PMIX_SUCCESS;
    const uint64_t id = ++state.last_fetch;
    state.open_fetches[id] = {target.world, callback, context};
    lock.unlock();

    state.post([&state, id, target] {
        const auto served = state.worlds.find(target.world);
        if (served == state.worlds.end()) return fetch_from_pool(id, target);
        try {
            fetch_from_directory(id, served->second, target.rank);
        } catch (const std::exception& error) {
            state.on_error(target.world, error.what());
        }
    });
    return PMIX_SUCCESS;
}

}  // namespace

void export_rank(const std::string& world, int rank, const PmixServer::OnExported& done) {
    const pmix_dmodex_response_fn_t respond = [](pmix_status_t status, char* data, size_t bytes, void* context) {
        const std::unique_ptr<PmixServer::OnExported> owned(static_cast<PmixServer::OnExported*>(context));
        std::optional<std::string> exported;
        if (status == PMIX_SUCCESS) exported = bytes > 0 ? std::string(data, bytes) : std::string();
        PmixState::instance().post([then = *owned, exported] { then(exported); });
    };
    const pmix_proc_t process = process_of(world, rank);
    PMIx_server_dmodex_request(&process, respond, new PmixServer::OnExported(done));
}

void collect_on_demand(const Layout& layout, const Fence& fence, std::string part,
                       const std::shared_ptr<Reply>& reply) {
    const auto exported = std::make_shared<DataByRank>();
    for (const int rank : layout.local_ranks()) {
        export_rank(layout.name(), rank, [exported, rank](const auto& data) { (*exported)[rank] = data.value_or(""); });
    }
    // libpmix works in order, and does not answer for a rank that has committed nothing.
    const auto enter = [exported, fence, part = std::move(part), reply](ServedWorld& world) {
        enter_collection(world, *exported, fence, part, reply);
    };
    run_on_library_thread([name = layout.name(), enter] { PmixState::instance().post(name, enter); });
}

void refuse_fetches(const std::string& world) {
    PmixState& state = PmixState::instance();
    const std::lock_guard lock(state.mutex);
    for (const auto& [id, fetch] : state.open_fetches) {
        if (fetch.world == world) give_data(fetch.callback, fetch.context, PMIX_ERR_UNREACH, "");
    }
    std::erase_if(state.open_fetches, [&world](const auto& open) { return open.second.world == world; });
}

void add_address_functions(pmix_server_module_t& module) { module.direct_modex = on_direct_modex; }

}  // namespace ductile::pmi
