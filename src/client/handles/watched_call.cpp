#include "client/handles/watched_call.hpp"

#include <numeric>
#include <string>

#include "client/api/api_guard.hpp"
#include "client/elf/mpi_library.hpp"
#include "client/handles/interceptors.hpp"
#include "client/handles/traffic.hpp"

namespace ductile::client {
namespace {

using Role = HandleParameter::Role;

[[noreturn]] void refuse(std::string_view function, HandleKind kind, int epoch) {
    if (epoch == between_exchanges) {
        end_job("MPI_" + std::string(function) +
                " was given the intercommunicator of an exchange that has ended; ductile_couple gives the next one");
    }
    const std::string noun(facts_of(kind).noun);
    end_job("MPI_" + std::string(function) + " was given a stale " + noun + ", from epoch " + std::to_string(epoch) +
            ". MPI handles end with their epoch: create the " + noun +
            " inside the ductile_next_epoch loop, and free it there");
}

/// MPICH 5 and Intel MPI give the group of MPI_COMM_WORLD the same handle in every world, so the program gets a copy.
void replace_lasting_group(MPI_Group& group, HandleRegistry& book) {
    if (group == MPI_GROUP_NULL || group == MPI_GROUP_EMPTY) return;
    const Handle handle{HandleKind::group, to_word(group)};
    if (is_open_mpi || (!is_predefined(handle) && !book.epoch_of_stale(handle))) return;
    int size = 0;
    PMPI_Group_size(group, &size);
    std::vector<int> ranks(static_cast<size_t>(size));
    std::iota(ranks.begin(), ranks.end(), 0);
    MPI_Group copy = MPI_GROUP_NULL;
    if (PMPI_Group_incl(group, size, ranks.data(), &copy) != MPI_SUCCESS) return;
    PMPI_Group_free(&group);
    group = copy;
}

}  // namespace

std::vector<WatchedFunction>& watched_functions() {
    static auto* const functions = new std::vector<WatchedFunction>(interceptors().size());
    return *functions;
}

Handle WatchedCall::handle_at(const HandleParameter& parameter, size_t item) const {
    const Word argument = arguments_[parameter.position];
    Handle handle{parameter.kind, argument};
    if (parameter.extent == HandleParameter::Extent::value) return handle;
    handle.value =
        handle.is_address() ? to_word(from_word<void**>(argument)[item]) : to_word(from_word<int*>(argument)[item]);
    return handle;
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): few_earlier_ is written before it is read, and this is hot
WatchedCall::WatchedCall(size_t index, const Word* arguments)
    : index_(index), function_(watched_functions()[index]), arguments_(arguments) {
    HandleRegistry& book = handle_registry();
    auto lock = book.lock();
    const bool has_stale = book.has_stale();
    for (const HandleParameter& parameter : function_.parameters) {
        if (parameter.kind == HandleKind::keyval && parameter.role == Role::created) {
            book.lazy_keyvals().note(from_word<int*>(arguments_[parameter.position]));
        }
        const bool is_updated = parameter.role == Role::updated;
        if (!is_updated && (parameter.role == Role::created || !has_stale)) continue;
        const size_t count = handle_count(parameter, arguments_);
        if (is_updated) earlier_count_ = count;
        if (is_updated && count > few_earlier_.size()) many_earlier_.resize(count);
        for (size_t item = 0; item < count; ++item) {
            const Handle handle = handle_at(parameter, item);
            if (is_updated) earlier()[item] = handle.value;
            if (!has_stale) continue;
            if (const auto epoch = book.epoch_of_stale(handle))
                refuse(interceptors()[index_].name, handle.kind, *epoch);
        }
    }
    traffic.before(function_.effect, {earlier(), earlier_count_});
    if (function_.effect.kind == Effect::Kind::cancel) cancelling_ = std::move(lock);
}

bool WatchedCall::finish(int result) {
    HandleRegistry& book = handle_registry();
    const auto lock = book.lock();
    Operation operation = traffic.after(function_.effect, arguments_, {earlier(), earlier_count_}, result);
    operation.function = static_cast<uint16_t>(index_);
    for (const HandleParameter& parameter : function_.parameters) {
        if (parameter.role == Role::used || (parameter.role == Role::created && result != MPI_SUCCESS)) continue;
        const size_t count = handle_count(parameter, arguments_);
        if (parameter.kind == HandleKind::group && parameter.role == Role::created && count == 1) {
            replace_lasting_group(*from_word<MPI_Group*>(arguments_[parameter.position]), book);
        }
        for (size_t item = 0; item < count; ++item) {
            const Handle handle = handle_at(parameter, item);
            if (parameter.role == Role::updated) {
                const Handle old{handle.kind, earlier()[item]};
                if (old == handle) continue;
                // Open MPI gives a persistent request a new handle while the old one is still sending.
                if (function_.effect.kind == Effect::Kind::start) {
                    if (const Operation* started = book.operation_of(old)) book.add(handle, Operation(*started));
                }
                book.remove(old);
                continue;
            }
            if (book.has_stale() && book.epoch_of_stale(handle)) {
                if (is_reserved_by_retrying(handle.kind)) return false;
                // MPICH 5 makes some of these in MPI_Init, where they mean the same in every world.
                book.revive(handle, interceptors()[index_].name.starts_with("Type_create_f90"));
            }
            book.add(handle, handle.kind == HandleKind::comm ? Operation{.function = operation.function} : operation);
        }
    }
    return true;
}

}  // namespace ductile::client
