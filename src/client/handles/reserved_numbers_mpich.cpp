// An MPICH handle is a place in a pool of objects, one pool for each kind, and every world fills its pools from the
// start. Taking the stale places off a pool's list of free ones keeps them out of use at no further cost. Occupying
// them with real objects would not do: a process can have only 2,048 communicators.
//
// The layouts are those of src/include/mpir_objects.h in MPICH 4.0 to 5.0. The pools are not exported, so they are
// recognised among the library's variables.

#include "client/handles/reserved_handles.hpp"

#ifndef OPEN_MPI

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "client/elf/mpi_library.hpp"

namespace ductile::client {
namespace {

struct FreeObject {
    unsigned handle;
    int references;
    FreeObject* next;
};

struct Pool {
    FreeObject* first_free;
    int is_initialised;
    void** blocks;  ///< Of objects beyond the few static ones.
    int block_count;
    /// ..., capacity, free, kind, object size. Later versions have one more in front, and 4.0 has padding behind.
    std::array<int, 5> numbers;
    void* static_objects;
    int static_count;
};

unsigned kind_code(unsigned handle) { return handle >> 26 & 0xf; }
/// How many blocks a pool needs to hold this handle.
int blocks_for(unsigned handle) { return handle >> 30 == 3 ? static_cast<int>(handle >> 12 & 0x3fff) + 1 : 0; }

bool is_pool(const Pool& pool, unsigned code, const std::vector<Bytes>& variables) {
    if (pool.is_initialised != 1 || (pool.blocks == nullptr) != (pool.block_count == 0)) return false;
    const bool has_its_objects =
        pool.static_count == 0
            ? pool.static_objects == nullptr && pool.block_count > 0
            : std::ranges::any_of(variables, [&pool](Bytes range) { return lies_in(range, pool.static_objects); });
    const auto fits_from = [&](size_t first) {
        const auto* n = &pool.numbers.at(first);
        return n[0] > 0 && n[1] > 0 && n[1] <= n[0] && n[2] == static_cast<int>(code) &&
               n[3] >= int{sizeof(FreeObject)};
    };
    return has_its_objects && (fits_from(0) || fits_from(1)) && pool.first_free != nullptr &&
           kind_code(pool.first_free->handle) == code;
}

/// The pool must have been used in this world.
Pool* find_pool(unsigned code) {
    static auto* const known = new std::map<unsigned, Pool*>;
    if (const auto found = known->find(code); found != known->end()) return found->second;
    const std::vector<Bytes> variables = mpi_library().variables();
    for (const Bytes range : variables) {
        const size_t start = -to_word(range.data()) % alignof(Pool);
        for (size_t offset = start; offset + sizeof(Pool) <= range.size(); offset += alignof(Pool)) {
            auto* pool = reinterpret_cast<Pool*>(&range[offset]);
            if (is_pool(*pool, code, variables)) return (*known)[code] = pool;
        }
    }
    return nullptr;
}

template <class Object, class Create>
void create_and_free(int (*free)(Object*), Create create) {
    Object object{};
    if (create(&object) == MPI_SUCCESS) free(&object);
}

void never_reduces(void* /*in*/, void* /*out*/, int* /*count*/, MPI_Datatype* /*type*/) {}
void never_handles(MPI_Comm* /*comm*/, int* /*code*/, ...) {}  // NOLINT(cert-dcl50-cpp): MPI's signature

/// Makes MPICH take an object from the pool, which it sets up or extends if need be, and put it back.
void exercise_pool(HandleKind kind) {
    switch (kind) {
        case HandleKind::comm:
        case HandleKind::group:
            // The group of a predefined communicator would stay allocated.
            return create_and_free(PMPI_Comm_free, [](MPI_Comm* comm) {
                const int result = PMPI_Comm_dup(MPI_COMM_SELF, comm);
                create_and_free(PMPI_Group_free, [comm](MPI_Group* group) { return PMPI_Comm_group(*comm, group); });
                return result;
            });
        case HandleKind::datatype:
            return create_and_free(PMPI_Type_free,
                                   [](MPI_Datatype* type) { return PMPI_Type_contiguous(2, MPI_INT, type); });
        case HandleKind::op:
            return create_and_free(PMPI_Op_free, [](MPI_Op* op) { return PMPI_Op_create(never_reduces, 1, op); });
        case HandleKind::request:
            return create_and_free(PMPI_Request_free, [](MPI_Request* request) {
                return PMPI_Recv_init(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_SELF, request);
            });
        case HandleKind::window:
            return create_and_free(PMPI_Win_free, [](MPI_Win* window) {
                return PMPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, window);
            });
        case HandleKind::errhandler:
            return create_and_free(PMPI_Errhandler_free, [](MPI_Errhandler* handler) {
                return PMPI_Comm_create_errhandler(never_handles, handler);
            });
        default:
            return;
    }
}

void add_block(Pool& pool, HandleKind kind) {
    FreeObject* earlier = std::exchange(pool.first_free, nullptr);
    exercise_pool(kind);
    FreeObject** end = &earlier;
    while (*end != nullptr) end = &(*end)->next;
    *end = pool.first_free;
    pool.first_free = earlier;
}

void take_off_free_list(HandleKind kind, const std::set<unsigned>& numbers) {
    exercise_pool(kind);
    Pool* pool = find_pool(kind_code(*numbers.begin()));
    if (pool == nullptr) return;
    for (int missing = blocks_for(*numbers.rbegin()) - pool->block_count; missing > 0; --missing)
        add_block(*pool, kind);
    for (FreeObject** link = &pool->first_free; *link != nullptr;) {
        if (numbers.contains((*link)->handle)) {
            *link = (*link)->next;
        } else {
            link = &(*link)->next;
        }
    }
}

}  // namespace

// NOLINTBEGIN(readability-convert-member-functions-to-static): the other family needs state
void ReservedNumbers::note(const std::vector<Handle>& /*live*/) {}

void ReservedNumbers::reserve(const std::vector<Handle>& stale) {
    // With several virtual interfaces requests have further pools, whose number takes the place of high block numbers.
    constexpr int blocks_of_first_request_pool = 128;
    std::map<HandleKind, std::set<unsigned>> by_pool;
    for (const Handle handle : stale) {
        const auto number = from_word<unsigned>(handle.value);
        const HandleKind kind = handle.kind == HandleKind::message ? HandleKind::request : handle.kind;
        if (handle.is_address() || is_reserved_by_retrying(kind)) continue;
        if (kind != HandleKind::request || blocks_for(number) <= blocks_of_first_request_pool)
            by_pool[kind].insert(number);
    }
    for (const auto& [kind, numbers] : by_pool) take_off_free_list(kind, numbers);
}

void ReservedNumbers::release() {}
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace ductile::client

#endif
