// The entry points of <ductile/saving.h> and <ductile/arrays.h>.

#include <ductile/arrays.h>
#include <ductile/bindings.h>
#include <ductile/saving.h>

#include <algorithm>

#include "client/api/api_guard.hpp"
#include "client/data/registry.hpp"
#include "client/saved/saved_boxes.hpp"
#include "client/saved/saved_data.hpp"
#include "client/saved/saved_ids.hpp"
#include "client/saved/strided_cells.hpp"
#include "client/session/session.hpp"

using namespace ductile;          // NOLINT(google-build-using-namespace): C names lie outside all namespaces
using namespace ductile::client;  // NOLINT(google-build-using-namespace)

namespace {

/// Empty if the numbers are in range. The last index is limited too, since a piece that is cut may begin there.
std::string flaw_of_axis(int axis, int64_t first, int64_t count) {
    const auto is = [axis](int64_t value) { return '[' + std::to_string(axis) + "] is " + std::to_string(value); };
    if (first < -layout::max_index || first > layout::max_index) {
        return "first" + is(first) + ", but must be from -2^60 to 2^60";
    }
    if (count >= 0 && count <= std::min(layout::max_index, layout::max_index - first + 1)) return {};
    return "count" + is(count) + ", but must be from 0 to 2^60, with no index beyond 2^60";
}

layout::Box box_from(int dims, const int64_t* first, const int64_t* count, const std::string& prefix) {
    layout::Box box{.dims = dims};
    for (int axis = 0; axis < dims; ++axis) {
        const std::string flaw = flaw_of_axis(axis, first[axis], count[axis]);
        if (!flaw.empty()) throw InputError(prefix + flaw);
        box.first.at(axis) = first[axis];
        box.end.at(axis) = first[axis] + count[axis];
    }
    return box;
}

std::byte* items_from(const void* data, bool are_needed) {
    if (are_needed) require_argument(data, "data");
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): a put only reads
    return static_cast<std::byte*>(const_cast<void*>(data));
}

Window window_from(const void* data, int64_t cell_bytes, const ductile_box& given) {
    const int dims = given.dims;
    if (dims < 1 || dims > layout::max_box_dims) {
        throw InputError("dims is " + std::to_string(dims) + ", but must be 1 to 8");
    }
    const layout::Box box = box_from(dims, given.first, given.count, "");
    layout::Box stored = box_from(dims, given.stored_first, given.stored_count, "stored_");
    if (stored == layout::Box{.dims = dims}) stored = box;
    if (!box.is_empty()) {
        if (intersection(box, stored) != box) {
            throw InputError("the cells " + spell(box) + " do not lie inside the array, which has " + spell(stored));
        }
        std::vector<int64_t> lengths(static_cast<size_t>(dims));
        for (int axis = 0; axis < dims; ++axis) lengths[axis] = stored.length(axis);
        require_countable(lengths, cell_bytes);
    }
    return {items_from(data, !box.is_empty()), {stored, given.column_major != 0}, box};
}

/// Runs `body(name)`. A put's error fails the save rather than the job, which can go on without the resize.
template <class Body>
int put_or_get(const char* function, ductile_verb verb, const char* name, Body body) {
    const auto run = [&] {
        const std::string key = name_from(name);
        concerning(key, [&] {
            if (verb == DUCTILE_PUT && !is_saving()) throw InputError("only the hook of ductile_on_save can put");
            if (verb == DUCTILE_GET && is_saving()) throw InputError("the save hook can only put");
            if (verb != DUCTILE_CARRY || is_saving() || !Session::get().is_fresh()) body(key);
        });
    };
    if (!is_saving()) return guarded(function, run);
    try {
        run();
        return 0;
    } catch (...) {
        const int code = keep_current_exception(function);
        fail_save(ductile_last_error());
        return code;
    }
}

/// The program's frames lie above this one.
void note_destination(Saved& saved, const void* data) {
    const auto address = reinterpret_cast<uintptr_t>(data);
    uintptr_t& deepest = saved.promises().deepest_on_stack;
    if (address > reinterpret_cast<uintptr_t>(__builtin_frame_address(0))) deepest = std::min(deepest, address);
}

void move_box(const std::string& name, const void* data, size_t bytes, const ductile_box& box,
              const std::string& type = "") {
    const ArrayShape shape{.layout = Layout::saved_boxes,
                           .item_bytes = byte_count(bytes),
                           .column_major = box.column_major != 0,
                           .qualifier = type};
    const Window window = window_from(data, shape.item_bytes, box);
    if (is_saving()) {
        const int64_t all_bytes = window.box.cells() * shape.item_bytes;
        dynamic_cast<SavedBoxes&>(saved_for_put(name, shape, box.dims, all_bytes)).put(window);
    } else if (!window.box.is_empty()) {
        auto& saved = dynamic_cast<SavedBoxes&>(saved_for_get(name, shape, box.dims));
        saved.get(window);
        note_destination(saved, data);
    }
}

void move_ids(const std::string& name, const void* data, size_t bytes, const int64_t* ids, int64_t count,
              const std::string& type = "") {
    const ArrayShape shape{.layout = Layout::saved_ids, .item_bytes = byte_count(bytes), .qualifier = type};
    if (count < 0) throw InputError("count is " + std::to_string(count) + ", but must be at least 0");
    require_countable({count}, std::max<int64_t>(shape.item_bytes, sizeof(int64_t)));
    if (count > 0) require_argument(ids, "ids");
    std::byte* const items = items_from(data, count > 0);
    const std::span list(ids, static_cast<size_t>(count));
    if (is_saving()) {
        dynamic_cast<SavedIds&>(saved_for_put(name, shape, 1, count * shape.item_bytes)).put(items, list);
    } else if (count > 0) {
        auto& saved = dynamic_cast<SavedIds&>(saved_for_get(name, shape, 1));
        saved.get(items, list);
        note_destination(saved, data);
    }
}

/// Calls `move` with the cells, or with a packed copy of them.
template <class Move>
void move_strided(const std::string& name, const StridedCells& cells, Move move) {
    if (cells.is_direct() || cells.bytes() == 0) return move(cells.data());
    if (!is_saving() && cells.repeats_elements())
        throw InputError("the array repeats elements, so it cannot be filled");
    const auto packed = std::make_shared<std::vector<std::byte>>(cells.bytes());
    if (is_saving()) cells.gather(packed->data());
    move(packed->data());
    if (is_saving()) return;
    Saved& saved = saved_named(name);
    saved.promises().after_filling.emplace_back([cells, packed] { cells.scatter(packed->data()); });
    note_destination(saved, cells.data());
}

int pass_box(const char* function, ductile_verb verb, const char* name, const void* data, size_t bytes,
             const ductile_box* box) {
    return put_or_get(function, verb, name,
                      [&](const std::string& key) { move_box(key, data, bytes, given(box, "box")); });
}

int pass_ids(const char* function, ductile_verb verb, const char* name, const void* data, size_t bytes,
             const int64_t* ids, int64_t count) {
    return put_or_get(function, verb, name, [&](const std::string& key) { move_ids(key, data, bytes, ids, count); });
}

const char* function_of(ductile_verb verb, const char* put, const char* get, const char* carry) {
    if (verb == DUCTILE_PUT) return put;
    return verb == DUCTILE_GET ? get : carry;
}

int load_from(const char* function, const void* stack_end) {
    return guarded(function, [stack_end] {
        if (is_saving()) throw InputError("the save hook can only put");
        const AgentLink* const agent = Session::get().agent();
        if (!Session::get().is_fresh()) load_saved(agent->welcome().patience, stack_end);
    });
}

}  // namespace

int ductile_on_save(int (*save)(void* context), void* context) {
    set_save_hook(save, context);
    return 0;
}

int ductile_is_saving() { return is_saving() ? 1 : 0; }

int ductile_fail_save(const char* cause) {
    return guarded(__func__, [cause] {
        if (!is_saving()) throw InputError("no save hook is running");
        fail_save(name_from(cause, "cause"));
    });
}

int ductile_put_box(const char* name, const void* data, size_t cell_bytes, const ductile_box* box) {
    return pass_box(__func__, DUCTILE_PUT, name, data, cell_bytes, box);
}

int ductile_get_box(const char* name, void* data, size_t cell_bytes, const ductile_box* box) {
    return pass_box(__func__, DUCTILE_GET, name, data, cell_bytes, box);
}

int ductile_carry_box(const char* name, void* data, size_t cell_bytes, const ductile_box* box) {
    return pass_box(__func__, DUCTILE_CARRY, name, data, cell_bytes, box);
}

int ductile_put_ids(const char* name, const void* data, size_t item_bytes, const int64_t* ids, int64_t count) {
    return pass_ids(__func__, DUCTILE_PUT, name, data, item_bytes, ids, count);
}

int ductile_get_ids(const char* name, void* data, size_t item_bytes, const int64_t* ids, int64_t count) {
    return pass_ids(__func__, DUCTILE_GET, name, data, item_bytes, ids, count);
}

int ductile_carry_ids(const char* name, void* data, size_t item_bytes, const int64_t* ids, int64_t count) {
    return pass_ids(__func__, DUCTILE_CARRY, name, data, item_bytes, ids, count);
}

int ductile_saved_box(const char* name, ductile_box* bounds) {
    return guarded(__func__, [&] {
        const std::string key = name_from(name);
        concerning(key, [&] {
            if (is_saving()) throw InputError("its bounds are known only once all ranks have saved");
            const Saved& saved = saved_named(key);
            const layout::Box box = saved.bounds();
            given(bounds, "bounds") = {.dims = box.dims, .column_major = saved.shape().column_major ? 1 : 0};
            std::ranges::copy(box.first, std::begin(bounds->first));
            std::ranges::transform(box.end, box.first, std::begin(bounds->count), std::minus());
        });
    });
}

int ductile_load() { return load_from(__func__, __builtin_dwarf_cfa()); }

int ductile_save_and_load(int (*carry_all)(void* context), void* context) {
    const int result = guarded(__func__, [&] {
        if (carry_all == nullptr) throw InputError("`carry_all` is NULL");
        if (is_saving()) throw InputError("the save hook can only put");
        const bool is_fresh = Session::get().is_fresh();
        set_save_hook(carry_all, context);
        const std::string earlier_error = ductile_last_error();
        const int code = is_fresh ? 0 : carry_all(context);
        if (code == 0) return;
        const std::string error = ductile_last_error();
        end_job("ductile_save_and_load: the hook returned " + std::to_string(code) + " when loading" +
                (error == earlier_error ? "" : ", after " + error));
    });
    return result < 0 ? result : load_from(__func__, __builtin_dwarf_cfa());
}

int ductile_pass_array(ductile_verb verb, const char* name, const ductile_array* array,
                       const ductile_placement* placement) {
    return put_or_get(
        function_of(verb, "ductile_put", "ductile_get", "ductile_carry"), verb, name, [&](const std::string& key) {
            const StridedCells cells(given(array, "array"), given(placement, "placement"));
            move_strided(key, cells,
                         [&](const void* data) { move_box(key, data, cells.cell_bytes(), cells.box(), cells.type()); });
        });
}

int ductile_pass_items(ductile_verb verb, const char* name, const ductile_array* array, const ductile_numbers* ids) {
    const char* const function = function_of(verb, "ductile_put_ids", "ductile_get_ids", "ductile_carry_ids");
    return put_or_get(function, verb, name, [&](const std::string& key) {
        const StridedCells cells(given(array, "array"), given(ids, "ids").count);
        move_strided(key, cells, [&](const void* data) {
            move_ids(key, data, cells.cell_bytes(), ids->values, ids->count, cells.type());
        });
    });
}
