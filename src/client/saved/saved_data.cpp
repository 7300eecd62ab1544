#include "client/saved/saved_data.hpp"

#include <algorithm>

#include "base/binary.hpp"
#include "base/text.hpp"
#include "client/api/api_guard.hpp"
#include "client/data/crossing.hpp"
#include "client/data/process_data.hpp"
#include "client/session/agent_link.hpp"
#include "client/session/progress.hpp"

namespace ductile::client {
namespace {

struct SaveHook {
    int (*save)(void* context) = nullptr;
    void* context = nullptr;
    bool is_running = false;
    bool hands_over = false;
    std::string failure;
};
SaveHook save_hook;

/// What all puts and gets of one name must agree on. Their order in memory may differ.
struct SavedKind {
    ArrayShape shape;
    int dims = 0;
    DUCTILE_RECORD("saved_kind", shape, dims)

    std::string describe() const {
        const std::string type = shape.cell_type();
        const std::string bytes = counted(shape.item_bytes, "byte") + (type.empty() ? "" : " of " + type);
        if (shape.layout == Layout::saved_ids) return "items of " + bytes + " with ids";
        return "boxes of " + counted(dims, "dimension") + " with cells of " + bytes;
    }
};
using SavedKinds = std::map<std::string, SavedKind>;

std::string in_quotes(const std::string& name) { return '"' + name + '"'; }

SavedKind kind_of(const Saved& saved) { return {saved.shape(), saved.dims()}; }

void require_kind(const Saved& saved, const SavedKind& kind) {
    const SavedKind known = kind_of(saved);
    const std::string type = kind.shape.cell_type();
    const bool is_same_type = type.empty() || known.shape.cell_type().empty() || type == known.shape.cell_type();
    if (is_same_type && known.shape.layout == kind.shape.layout && known.shape.item_bytes == kind.shape.item_bytes &&
        known.dims == kind.dims) {
        return;
    }
    throw InputError("it is put as " + known.describe() + ", and cannot also be " + kind.describe());
}

std::map<std::string, Saved*> all_saved() {
    std::map<std::string, Saved*> all;
    for (const auto& [name, object] : changeable_data().objects()) {
        if (auto* const saved = dynamic_cast<Saved*>(object)) all.emplace(name, saved);
    }
    return all;
}

/// Collective. Gives all ranks the names of all, each with the kind that the first has. Mostly rank 0 knows all.
SavedKinds unite(MoveGroup& crew, const SavedKinds& own) {
    const auto decode = [](std::string_view bytes) { return binary::read<SavedKinds>(bytes); };
    const auto roots = [&](const SavedKinds& kinds) {
        std::string encoded;
        if (crew.is_root()) binary::write(encoded, kinds);
        crew.broadcast(encoded);
        return decode(encoded);
    };
    SavedKinds all = roots(own);
    SavedKinds further = own;
    std::erase_if(further, [&](const auto& entry) { return all.contains(entry.first); });
    std::string encoded;
    binary::write(encoded, further);
    for (const auto& entry :
         crew.trade(further.empty() ? Mail<char>{} : Mail<char>{{0, {encoded.begin(), encoded.end()}}})) {
        further.merge(decode({entry.second.data(), entry.second.size()}));
    }
    all.merge(roots(further));
    return all;
}

std::string call_save_hook(bool hands_over) {
    const ProgramsTurn turn;
    save_hook.is_running = true;
    save_hook.hands_over = hands_over;
    try {
        const int result = save_hook.save(save_hook.context);
        if (result != 0) fail_save("it returned " + std::to_string(result));
    } catch (...) {
        fail_save(describe_current_exception());
    }
    save_hook.is_running = false;
    return std::exchange(save_hook.failure, {});
}

/// Collective. A hook that has failed may have left the other ranks' hooks waiting for its messages.
std::string agree_on_failure(const MoveGroup& crew, const std::string& failure) {
    const std::string own = failure.empty() ? "" : "the save hook of " + crew.own_name() + " failed: " + failure;
    const Duration patience = AgentLink::current()->welcome().patience;
    if (own.empty()) {
        crew.meet();
    } else if (!crew.meet_within(patience)) {
        throw Error(own + "; another rank's hook has not returned within " + format_duration(patience) +
                    ", so it may wait for this one: a hook must do all its communication even if it fails");
    }
    return crew.first_complaint(own);
}

/// Collective. Afterwards all ranks have every name, with one shape. Ranks without cells have the least say in that,
/// since an empty array often has not the type or the dimensions of a full one.
std::string agree_on_names(MoveGroup& crew) {
    SavedKinds filled;
    SavedKinds empty;
    for (const auto& [name, saved] : all_saved()) {
        saved->seal();
        const bool has_cells = saved->binding().data->size() > 0;
        (has_cells ? filled : empty)[name] = kind_of(*saved);
        if (!has_cells) changeable_data().untrack(name);
    }
    SavedKinds all = unite(crew, filled);
    all.merge(unite(crew, empty));
    std::string complaint;
    for (const auto& [name, kind] : all) {
        try {
            Saved& saved = saved_for_put(name, kind.shape, kind.dims, 0);
            saved.set_order(kind.shape.column_major);
            saved.set_cell_type(kind.shape.cell_type());
        } catch (const InputError& error) {
            complaint = "the ranks disagree about \"" + name + "\": on " + crew.own_name() + ' ' + error.what();
        }
    }
    return crew.first_complaint(complaint);
}

/// Collective. A name without cells gets an empty box at the origin.
void agree_on_bounds(const MoveGroup& crew, const std::map<std::string, Saved*>& all) {
    const auto flip_lowest = [](layout::Cuts bounds) {  // So that one reduction finds both ends.
        for (size_t axis = 0; axis < bounds.size() / 2; ++axis) bounds[axis] = ~bounds[axis];
        return bounds;
    };
    layout::Cuts ends;
    for (const auto& entry : all) std::ranges::copy(flip_lowest(entry.second->cuts()), std::back_inserter(ends));
    crew.take_highest(ends);
    auto next = ends.begin();
    for (const auto& entry : all) {
        const ptrdiff_t dims = entry.second->dims();
        layout::Cuts bounds(next, next + 2 * dims);
        if (~bounds[0] > bounds[dims]) std::ranges::fill(bounds, -1);
        entry.second->restore_cuts(flip_lowest(bounds));
        next += 2 * dims;
    }
}

/// Collective. Runs `step` on all, and gives all ranks the same first complaint.
std::string for_each_saved(MoveGroup& crew, const std::map<std::string, Saved*>& all,
                           std::string (Saved::*step)(MoveGroup&)) {
    std::string first;
    for (const auto& [name, saved] : all) {
        const std::string complaint = concerning(name, [&, object = saved] { return (object->*step)(crew); });
        if (first.empty() && !complaint.empty()) first = in_quotes(name).append(": ").append(complaint);
    }
    return crew.first_complaint(first);
}

std::string save_on_all_ranks(bool hands_over) {
    MoveGroup crew = present_group();
    constexpr int64_t nobody = -1;
    std::vector<int64_t> ranks{has_save_hook() ? crew.rank() : nobody, has_save_hook() ? nobody : crew.rank()};
    crew.take_highest(ranks);
    const int with_hook = static_cast<int>(ranks[0]);
    const int without_hook = static_cast<int>(ranks[1]);
    if (with_hook == nobody) return {};
    // Its data would be lost, and a hook that communicates would wait for it.
    if (without_hook != nobody) {
        return crew.name_of(without_hook) + " has no save hook, but " + crew.name_of(with_hook) +
               " has one; all ranks of a group must call ductile_on_save, also those that join later";
    }
    std::string complaint = agree_on_failure(crew, call_save_hook(hands_over));
    if (complaint.empty()) complaint = agree_on_names(crew);
    if (!complaint.empty()) return complaint;
    agree_on_bounds(crew, all_saved());
    complaint = for_each_saved(crew, all_saved(), &Saved::check_copies);
    return complaint.empty() ? complaint : "cannot save " + complaint;
}

std::string load_on_all_ranks(MoveGroup& crew, uintptr_t stack_end) {
    const std::map<std::string, Saved*> held = all_saved();
    SavedKinds own;
    for (const auto& [name, saved] : held) {
        if (saved->has_gets()) own[name] = kind_of(*saved);
    }
    std::map<std::string, Saved*> wanted;
    std::string complaint;
    for (const auto& [name, kind] : unite(crew, own)) {
        if (held.contains(name)) {
            wanted.emplace(name, held.at(name)).first->second->mark_wanted();
        } else {
            complaint = '"' + name + "\" is asked for, but " + crew.own_name() + " has freed its part of it";
        }
    }
    for (const auto& [name, saved] : held) {
        if (saved->promises().deepest_on_stack >= stack_end) continue;
        complaint = '"' + name + "\" is to be loaded into a local variable of a function that has returned";
    }
    complaint = crew.first_complaint(complaint);
    if (complaint.empty()) complaint = for_each_saved(crew, wanted, &Saved::load);
    for (const auto& entry : held) {
        entry.second->forget_gets();
        for (const auto& finish : std::exchange(entry.second->promises(), {}).after_filling) {
            if (complaint.empty()) finish();
        }
    }
    return complaint;
}

}  // namespace

void set_save_hook(int (*save)(void* context), void* context) {
    save_hook.save = save;
    save_hook.context = context;
}

bool has_save_hook() { return save_hook.save != nullptr; }

bool is_saving() { return save_hook.is_running; }

void fail_save(const std::string& cause) {
    if (save_hook.failure.empty()) save_hook.failure = cause;
}

std::string run_save_hook(bool hands_over) {
    std::string complaint = save_on_all_ranks(hands_over);
    if (!complaint.empty()) drop_saved();
    return complaint;
}

void drop_saved() {
    for (const auto& entry : all_saved()) changeable_data().untrack(entry.first);
}

Saved& saved_for_put(const std::string& name, const ArrayShape& shape, int dims, int64_t bytes) {
    Object& object = changeable_data().hold(name, shape);
    auto* const saved = dynamic_cast<Saved*>(&object);
    if (saved == nullptr)
        throw InputError("it is tracked as " + object.shape().describe() + "; put it under another name");
    if (saved->dims() == 0) saved->set_dims(dims);
    require_kind(*saved, {shape, dims});
    // Such memory passes to the successor without a copy, but takes a descriptor.
    if (save_hook.hands_over && bytes >= negligible_bytes) saved->binding().data->prefer_allocator();
    return *saved;
}

Saved& saved_named(const std::string& name) {
    auto* const saved = dynamic_cast<Saved*>(changeable_data().find(name));
    // Once a resize is agreed, what the hook has put is for the next epoch, whose arrays lie elsewhere.
    if (is_time_to_load()) {
        if (saved != nullptr) return *saved;
        std::vector<std::string> names;
        for (const auto& entry : all_saved()) names.push_back(in_quotes(entry.first));
        if (!names.empty()) throw InputError("it was never put; the save hook has put " + name_some(names));
    }
    throw InputError(
        "it was never put, or has been freed; saved data is there only in an epoch that is not fresh, until its first "
        "ductile_should_resize or ductile_sync");
}

Saved& saved_for_get(const std::string& name, const ArrayShape& shape, int dims) {
    Saved& saved = saved_named(name);
    require_kind(saved, {shape, dims});
    return saved;
}

MoveGroup meet_to_load(Duration patience) {
    MoveGroup crew = present_group();
    if (crew.meet_within(patience)) return crew;
    throw Error(crew.own_name() + " has waited " + format_duration(patience) +
                " for the others to call ductile_load, which all ranks of a group must call equally often; if they "
                "are only slow, raise --resize-timeout");
}

void load_saved(Duration patience, const void* stack_end) {
    changeable_data();
    const std::string complaint = or_end_job([&] {
        MoveGroup crew = meet_to_load(patience);
        return load_on_all_ranks(crew, reinterpret_cast<uintptr_t>(stack_end));
    });
    if (!complaint.empty()) throw InputError(complaint);
}

std::string review_saved() {
    std::string warning;
    for (const auto& [name, saved] : all_saved()) {
        if (saved->has_gets()) {
            throw Error(in_quotes(name) + " has been asked for, but the program goes on without ductile_load");
        }
        if (!saved->is_wanted() && saved->binding().data->size() > 0) {
            throw Error(in_quotes(name) +
                        " was put, but the program goes on without having loaded it; get it and call " +
                        "ductile_load where the epoch is not fresh, or drop it with ductile_untrack");
        }
        if (const std::string rest = saved->left_over(); warning.empty() && !rest.empty()) {
            warning = in_quotes(name) + " was loaded only in part: nobody has asked for " + rest +
                      "; if that is meant, call ductile_untrack after ductile_load";
        }
    }
    drop_saved();
    return warning;
}

}  // namespace ductile::client
