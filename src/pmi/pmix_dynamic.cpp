// The PMIx calls behind MPI_Comm_spawn, the name service, and connect and accept.
//
// Open MPI joins two groups like this. Each root publishes its group under PORT:accept or PORT:connect, for one reader,
// and looks up the other key. All ranks then call PMIx_Connect, and fetch the addresses of those on other nodes.
// MPI_Comm_disconnect is a fence. A spawn is PMIx_Spawn, followed by an accept.

#include <algorithm>
#include <span>

#include "pmi/pmix_state.hpp"

namespace ductile::pmi {
namespace {

using Answer = Outside::Answer;
using Infos = std::span<const pmix_info_t>;

/// When the root's PMIx_Spawn or lookup fails, Open MPI 4 returns there and leaves the other ranks waiting in a
/// broadcast for ever. So where there are others, the root is given this for the remote group. It broadcasts that, and
/// every rank fails to read it.
constexpr const char* unreadable_group = "ductile-refused";
constexpr std::string_view parent_port_entry = "OMPI_PARENT_PORT=";
constexpr std::string_view accepting = ":accept";

std::vector<std::string> to_strings(char** words) {
    std::vector<std::string> strings;
    for (; words != nullptr && *words != nullptr; ++words) strings.emplace_back(*words);
    return strings;
}

const pmix_value_t* find(Infos infos, std::string_view key) {
    const auto found = std::ranges::find_if(infos, [key](const pmix_info_t& info) { return info.key == key; });
    return found == infos.end() ? nullptr : &found->value;
}

bool is_text(const pmix_info_t& info) { return info.value.type == PMIX_STRING && info.value.data.string != nullptr; }

/// Ports and groups are texts. The numbers by which the sides agree on a communicator are bytes, which travel behind
/// a NUL since no text begins with one.
std::optional<std::string> flatten(const pmix_info_t& info) {
    if (is_text(info)) return info.value.data.string;
    if (info.value.type != PMIX_BYTE_OBJECT) return std::nullopt;
    return std::string(1, '\0').append(info.value.data.bo.bytes, info.value.data.bo.size);
}

/// The result points into `flat`.
pmix_value_t unflatten(std::string& flat) {
    if (!flat.starts_with('\0')) return {.type = PMIX_STRING, .data = {.string = flat.data()}};
    return {.type = PMIX_BYTE_OBJECT, .data = {.bo = {flat.data() + 1, flat.size() - 1}}};
}

/// Keeps the entries that are there.
void add_spawn_keys(std::map<std::string, std::string>& keys, Infos infos) {
    static const std::map<std::string, std::string> mpi_names{{PMIX_HOST, "host"},
                                                              {PMIX_HOSTFILE, "hostfile"},
                                                              {PMIX_ADD_HOST, "add-host"},
                                                              {PMIX_ADD_HOSTFILE, "add-hostfile"},
                                                              {PMIX_WDIR, "wdir"}};
    for (const pmix_info_t& info : infos) {
        const auto name = mpi_names.find(info.key);
        if (is_text(info)) keys.emplace(name == mpi_names.end() ? info.key : name->second, info.value.data.string);
    }
}

Spawn read_spawn(Infos job, std::span<const pmix_app_t> apps) {
    Spawn spawn{.uses_pmix = true, .uses_mpi = find(job, PMIX_NON_PMI) == nullptr};
    for (const pmix_app_t& app : apps) {
        Spawn::Program program{.command = to_strings(app.argv), .count = app.maxprocs};
        if (program.command.empty()) program.command.emplace_back();
        if (app.cmd != nullptr) program.command.front() = app.cmd;
        program.environment = to_strings(app.env);
        add_spawn_keys(program.info, {app.info, app.ninfo});
        add_spawn_keys(program.info, job);
        if (app.cwd != nullptr) program.info.emplace("wdir", app.cwd);
        spawn.programs.push_back(std::move(program));
    }
    return spawn;
}

/// Empty unless the caller will accept on it.
std::string parent_port(const Spawn& spawn) {
    if (!spawn.uses_mpi || spawn.programs.empty()) return "";
    for (const std::string& entry : spawn.programs.front().environment) {
        if (entry.starts_with(parent_port_entry)) return entry.substr(parent_port_entry.size());
    }
    return "";
}

Outside::Done answering(const std::shared_ptr<Reply>& reply, pmix_status_t failure) {
    return
        [reply, failure](const Answer& answer) { reply->give(answer.succeeded ? PMIX_SUCCESS : failure, answer.text); };
}

pmix_status_t on_spawn(const pmix_proc_t* caller, const pmix_info_t* infos, size_t info_count, const pmix_app_t* apps,
                       size_t app_count, pmix_spawn_cbfunc_t callback, void* context) {
    const auto reply = std::make_shared<Reply>([callback, context](pmix_status_t status, const std::string& world) {
        callback(status, process_of(world, 0).nspace, context);
    });
    PmixState::instance().post(
        caller->nspace, [spawn = read_spawn({infos, info_count}, {apps, app_count}),
                         rank = static_cast<int>(caller->rank), reply](ServedWorld& world) mutable {
            spawn.group = world.layout.app_of(rank);
            for (Spawn::Program& program : spawn.programs) {
                program.environment.insert(program.environment.begin(), fabric_key_variable + ('=' + world.fabric_key));
            }
            const std::string port = world.layout.size() > 1 ? parent_port(spawn) : "";
            world.host.outside().spawn(spawn, [reply, port, name = world.layout.name()](const Answer& answer) {
                if (answer.succeeded || port.empty()) return answering(reply, PMIX_ERR_JOB_FAILED_TO_LAUNCH)(answer);
                PmixState::instance().post(name, [reply, port](ServedWorld& parent) {
                    parent.childless_ports.insert(port);
                    reply->give(PMIX_SUCCESS, unreadable_group);
                });
            });
        });
    return PMIX_SUCCESS;
}

pmix_status_t on_publish(const pmix_proc_t* caller, const pmix_info_t* array, size_t count, pmix_op_cbfunc_t callback,
                         void* context) {
    const Infos infos(array, count);
    const auto is_item = [](const pmix_info_t& info) { return !std::string_view(info.key).starts_with("pmix."); };
    const auto item = std::ranges::find_if(infos, is_item);
    const auto value = std::ranges::count_if(infos, is_item) == 1 ? flatten(*item) : std::nullopt;
    if (!value) return PMIX_ERR_NOT_SUPPORTED;
    const pmix_value_t* persistence = find(infos, PMIX_PERSISTENCE);
    const bool is_offer = persistence != nullptr && persistence->type == PMIX_PERSIST &&
                          persistence->data.persist == PMIX_PERSIST_FIRST_READ;

    const std::pair<std::string, std::string> entry(item->key, *value);
    const auto reply = Reply::with_status(callback, context);
    PmixState::instance().post(caller->nspace, [rank = caller->rank, entry, is_offer, reply](ServedWorld& world) {
        if (!is_offer) return world.host.outside().publish(entry.first, entry.second, answering(reply, PMIX_ERROR));
        world.offers.emplace(rank, entry);
        reply->give(PMIX_SUCCESS);
    });
    return PMIX_SUCCESS;
}

// Serving the two halves as one trade is what keeps two clients of a port from each getting a half of one accept.
void trade(ServedWorld& world, pmix_rank_t rank, const std::string& wanted, Duration patience,
           const std::shared_ptr<Reply>& reply) {
    const auto [first, last] = world.offers.equal_range(rank);
    if (first == last) return world.host.outside().look_up(wanted, answering(reply, PMIX_ERR_NOT_FOUND));
    // Several threads may be at it, each with a port of its own.
    const auto likeness = [&wanted](const auto& offer) {
        return std::ranges::mismatch(wanted, offer.second.first).in1 - wanted.begin();
    };
    const auto [given, value] = world.offers.extract(std::ranges::max_element(first, last, {}, likeness)).mapped();

    const bool accepts = given.ends_with(accepting);
    if (accepts && world.childless_ports.erase(given.substr(0, given.size() - accepting.size())) > 0) {
        return reply->give(PMIX_SUCCESS, unreadable_group);
    }
    const bool others_wait = world.layout.size() > 1 && (accepts || wanted.ends_with(accepting));
    world.host.outside().trade(given, value, wanted, patience, [reply, others_wait](const Answer& answer) {
        if (!answer.succeeded && others_wait) return reply->give(PMIX_SUCCESS, unreadable_group);
        answering(reply, PMIX_ERR_NOT_FOUND)(answer);
    });
}

pmix_status_t on_lookup(const pmix_proc_t* caller, char** keys, const pmix_info_t* infos, size_t count,
                        pmix_lookup_cbfunc_t callback, void* context) {
    const std::vector<std::string> names = to_strings(keys);
    if (names.size() != 1) return PMIX_ERR_NOT_SUPPORTED;
    const auto reply = std::make_shared<Reply>(
        [callback, context, process = *caller, name = names.front()](pmix_status_t status, std::string value) {
            pmix_pdata_t found{.proc = process, .value = unflatten(value)};
            name.copy(found.key, PMIX_MAX_KEYLEN);
            callback(status, &found, status == PMIX_SUCCESS ? 1 : 0, context);
        });
    const pmix_value_t* wait = find({infos, count}, PMIX_WAIT);
    const pmix_value_t* timeout = find({infos, count}, PMIX_TIMEOUT);
    const Duration patience = timeout != nullptr && timeout->type == PMIX_INT && timeout->data.integer > 0
                                  ? std::chrono::seconds(timeout->data.integer)
                                  : std::chrono::minutes(10);
    PmixState::instance().post(caller->nspace, [rank = caller->rank, name = names.front(), waits = wait != nullptr,
                                                patience, reply](ServedWorld& world) {
        if (waits) return trade(world, rank, name, patience, reply);
        world.host.outside().look_up(name, answering(reply, PMIX_ERR_NOT_FOUND));
    });
    return PMIX_SUCCESS;
}

pmix_status_t on_unpublish(const pmix_proc_t* caller, char** keys, const pmix_info_t* /*infos*/, size_t /*count*/,
                           pmix_op_cbfunc_t callback, void* context) {
    const std::vector<std::string> names = to_strings(keys);
    if (names.size() != 1) return PMIX_ERR_NOT_SUPPORTED;
    const auto reply = Reply::with_status(callback, context);
    PmixState::instance().post(caller->nspace, [name = names.front(), reply](ServedWorld& world) {
        world.host.outside().unpublish(name, answering(reply, PMIX_ERR_NOT_FOUND));
    });
    return PMIX_SUCCESS;
}

template <bool Disconnects>
pmix_status_t on_meeting(const pmix_proc_t* processes, size_t count, const pmix_info_t* /*infos*/,
                         size_t /*info_count*/, pmix_op_cbfunc_t callback, void* context) {
    post_meeting(processes, count, Disconnects, "", Reply::with_status(callback, context));
    return PMIX_SUCCESS;
}

}  // namespace

void post_meeting(const pmix_proc_t* processes, size_t count, bool disconnects, const std::string& data,
                  const std::shared_ptr<Reply>& reply) {
    std::vector<Outside::Participant> participants;
    for (const pmix_proc_t& process : std::span(processes, count)) {
        participants.push_back({.world = process.nspace});
        if (process.rank != PMIX_RANK_WILDCARD) participants.back().rank = static_cast<int>(process.rank);
    }
    PmixState::instance().post([participants, disconnects, data, reply] {
        auto& worlds = PmixState::instance().worlds;
        const auto local =
            std::ranges::find_if(participants, [&](const auto& one) { return worlds.contains(one.world); });
        if (local == participants.end()) return;
        worlds.at(local->world)
            .host.outside()
            .meet(participants, disconnects, data, answering(reply, PMIX_ERR_UNREACH));
    });
}

void add_dynamic_functions(pmix_server_module_t& module) {
    module.spawn = on_spawn;
    module.publish = on_publish;
    module.lookup = on_lookup;
    module.unpublish = on_unpublish;
    module.connect = on_meeting<false>;
    module.disconnect = on_meeting<true>;
}

}  // namespace ductile::pmi
