#include "client/handles/traffic.hpp"

#include <numeric>

#include "base/countdown.hpp"
#include "base/duration.hpp"
#include "client/handles/handle_registry.hpp"

namespace ductile::client {
namespace {

/// A receive that has matched cannot be cancelled, and says so only once all of its data has come.
constexpr Duration patience_with_cancel = std::chrono::seconds(1);

/// For each communicator that has been looked at, 1 if all its processes are in this world.
HandleTable& known_comms() {
    static auto* const table = new HandleTable;
    return *table;
}

bool lies_in_world(MPI_Group group) {
    int size = 0;
    PMPI_Group_size(group, &size);
    std::vector<int> ranks(static_cast<size_t>(size));
    std::iota(ranks.begin(), ranks.end(), 0);
    return std::ranges::count(world_ranks(group, ranks), MPI_UNDEFINED) == 0;
}

Operation* operation_of(Word request) { return handle_registry().operation_of({HandleKind::request, request}); }

}  // namespace

constinit Traffic traffic;

std::optional<MPI_Status> status_of(Word request) {
    MPI_Status status{};
    int has_finished = 0;
    PMPI_Request_get_status(from_word<MPI_Request>(request), &has_finished, &status);
    return has_finished != 0 ? std::optional(status) : std::nullopt;
}

std::vector<int> world_ranks(MPI_Group group, const std::vector<int>& ranks) {
    std::vector<int> translated(ranks.size(), MPI_UNDEFINED);
    MPI_Group world = MPI_GROUP_NULL;
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_translate_ranks(group, static_cast<int>(ranks.size()), ranks.data(), world, translated.data());
    PMPI_Group_free(&world);
    PMPI_Group_free(&group);
    return translated;
}

MPI_Group peer_group(MPI_Comm comm) {
    int is_inter = 0;
    MPI_Group group = MPI_GROUP_NULL;
    PMPI_Comm_test_inter(comm, &is_inter);
    (is_inter != 0 ? PMPI_Comm_remote_group : PMPI_Comm_group)(comm, &group);
    return group;
}

bool Traffic::has_taken_effect(int result) {
    int error_class = MPI_SUCCESS;
    if (result != MPI_SUCCESS) PMPI_Error_class(result, &error_class);
    return error_class == MPI_SUCCESS || error_class == MPI_ERR_TRUNCATE || error_class == MPI_ERR_IN_STATUS;
}

void Traffic::begin_world(bool is_shared) {
    balance_ = 0;
    is_plain_ = !handle_registry().has_stale();
    is_exact_ = true;
    is_shared_ = is_shared;
    may_reach_other_jobs_ = false;
    has_persistent_requests_ = false;
    has_freed_message_ = false;
    is_ending_ = false;
    discarded_ = {};
    known_comms() = {};

    MPI_Comm parent = MPI_COMM_NULL;
    PMPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) expect_other_jobs();
}

void Traffic::expect_other_jobs() {
    may_reach_other_jobs_ = true;
    is_plain_ = false;
}

void Traffic::forget(MPI_Comm comm) { known_comms().erase({HandleKind::comm, to_word(comm)}); }

bool Traffic::stays_in_world(MPI_Comm comm) {
    const Handle handle{HandleKind::comm, to_word(comm)};
    if (const auto* known = known_comms().find(handle)) return known->number != 0;
    MPI_Group local = MPI_GROUP_NULL;
    PMPI_Comm_group(comm, &local);
    const bool is_inside = lies_in_world(local) && lies_in_world(peer_group(comm));
    known_comms()[handle].number = is_inside ? 1 : 0;
    return is_inside;
}

void Traffic::before(const Effect& effect, std::span<const Word> handles) {
    if (effect.completes()) begin_waiting();
    if (effect.kind == Effect::Kind::free_request && !handles.empty()) free_request(handles[0]);
    if (effect.kind == Effect::Kind::free_comm && !handles.empty()) free_comm(from_word<MPI_Comm>(handles[0]));
}

Operation Traffic::after(const Effect& effect, const Word* arguments, std::span<const Word> handles, int result) {
    if (effect.completes()) end_waiting(effect, arguments, handles, result);
    if (!has_happened(effect, arguments, result)) return {};

    switch (effect.kind) {
        case Effect::Kind::transfer:
        case Effect::Kind::begin:
        case Effect::Kind::match:
        case Effect::Kind::prepare:
            return post(effect, arguments);
        case Effect::Kind::take_over: {
            const Operation* matched = handle_registry().operation_of({HandleKind::message, handles[0]});
            return matched == nullptr ? Operation() : *matched;
        }
        case Effect::Kind::start:
            for (const Word request : handles) this->start(request);
            break;
        case Effect::Kind::cancel:
            this->cancel(handles[0]);
            break;
        case Effect::Kind::test_cancelled:
            if (*from_word<int*>(arguments[1]) == 0 && discarded_.count > 0 && --discarded_.count == 0) discarded_ = {};
            break;
        case Effect::Kind::connect:
            expect_other_jobs();
            break;
        case Effect::Kind::free_comm:
            if (may_reach_other_jobs_) known_comms().erase({HandleKind::comm, handles[0]});
            break;
        default:
            break;
    }
    return {};
}

void Traffic::deactivate_completed(const Effect& effect, const Word* arguments, std::span<const Word> requests) {
    const auto deactivate = [requests](int index) {
        if (index < 0 || index >= std::ssize(requests)) return;
        Operation* operation = operation_of(requests[static_cast<size_t>(index)]);
        if (operation != nullptr && operation->is_persistent) operation->is_active = false;
    };
    if (effect.kind == Effect::Kind::complete_all) {
        for (int index = 0; index < std::ssize(requests); ++index) deactivate(index);
    } else if (effect.kind == Effect::Kind::complete_one) {
        deactivate(*from_word<int*>(arguments[2]));
    } else {
        for (int i = 0; i < *from_word<int*>(arguments[2]); ++i) deactivate(from_word<int*>(arguments[3])[i]);
    }
}

void Traffic::start(Word request) {
    Operation* operation = operation_of(request);
    if (operation == nullptr) return;
    operation->is_active = true;
    add(operation->weight());
}

void Traffic::cancel(Word request) {
    Operation* operation = operation_of(request);
    if (operation == nullptr || !operation->is_active || operation->weight() == 0) return;
    if (!may_examine_requests()) return lose_count();

    const bool is_receive = operation->kind == Operation::Kind::receive;
    Countdown patience(patience_with_cancel);
    std::optional<MPI_Status> status = status_of(request);
    while (!status && is_receive && !patience.is_over()) status = status_of(request);
    if (!status) return lose_count();

    int is_cancelled = 0;
    PMPI_Test_cancelled(&*status, &is_cancelled);
    if (is_cancelled != 0) add(-operation->weight());
    if (is_cancelled == 0 && is_receive) discard(*operation, status);
    operation->is_active = false;
}

void Traffic::free_request(Word request) {
    const Operation* operation = operation_of(request);
    if (operation != nullptr && operation->is_open_receive()) discard(*operation, status_of(request));
}

void Traffic::free_comm(MPI_Comm comm) {
    if (!is_ending_ || comm == MPI_COMM_NULL || !is_counted(comm)) return;
    int has_come = 0;
    PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &has_come, MPI_STATUS_IGNORE);
    has_freed_message_ = has_freed_message_ || has_come != 0;
}

void Traffic::discard(const Operation& receive, const std::optional<MPI_Status>& status) {
    ++discarded_.count;
    if (status) discarded_.latest = {receive.comm, status->MPI_SOURCE, status->MPI_TAG};
}

}  // namespace ductile::client
