#include "client/data/tracked_data.hpp"

#include <utility>

#include "client/api_guard.hpp"
#include "client/data/crossing.hpp"
#include "client/data/image.hpp"
#include "client/data/process_data.hpp"

namespace ductile::client {
namespace {

struct ProcessData {
    Registry registry;
    link::Roster roster;
    link::Member self;
    MPI_Comm (*group_comm)() = nullptr;
    link::Page* page = nullptr;
    bool is_busy = false;
    bool is_imported = false;
};

// Never destroyed: a global ductile::Job may finalise after this file's statics have gone.
ProcessData& process_data() {
    static auto* const data = new ProcessData;
    return *data;
}

/// Access for changes. It keeps the program's callbacks from making others meanwhile.
class Change {
public:
    Change() {
        if (process_data().is_busy) throw InputError("a callback of tracked data must not change what is tracked");
        process_data().is_busy = true;
    }
    Change(const Change&) = delete;
    Change& operator=(const Change&) = delete;
    ~Change() {
        process_data().is_busy = false;
        measure_data();
    }

    ProcessData* operator->() const { return &process_data(); }
};

/// The caller's group within a world, as a communicator.
class GroupComm {
public:
    GroupComm(MPI_Comm whole, const link::Roster& world, link::Member self)
        : comm_(whole), is_split_(world.front().group != world.back().group) {
        if (is_split_) check_mpi(MPI_Comm_split(whole, self.group, 0, &comm_), "MPI_Comm_split");
    }
    GroupComm(const GroupComm&) = delete;
    GroupComm& operator=(const GroupComm&) = delete;
    ~GroupComm() {
        if (is_split_) MPI_Comm_free(&comm_);
    }

    MPI_Comm get() const { return comm_; }

private:
    MPI_Comm comm_;
    bool is_split_;
};

}  // namespace

void enter_data_epoch(const link::Roster& roster, link::Member self, bool is_fresh, MPI_Comm (*group_comm)()) {
    const Change data;
    data->roster = roster;
    data->self = self;
    data->group_comm = group_comm;
    data->registry.set_place(place_in(roster, self));
    if (is_fresh) data->registry.start();
}

void move_data(MPI_Comm comm, const link::Roster& world, link::Member self, const link::Roster& before,
               const link::Roster& after) {
    const Change data;
    const GroupComm group(comm, world, self);
    Crew crew(group.get(), world, self, before, after);
    const bool is_settled =
        std::exchange(data->is_imported, false) && crew.before().crew_ranks == crew.after().crew_ranks;
    const Scope scope = is_settled ? Scope::settled : Scope::everything;
    agree_on_data(data->registry, crew, scope);
    move_agreed_data(data->registry, crew, scope);
}

void publish_data_size_in(link::Page& page) { process_data().page = &page; }

void measure_data() noexcept {
    const ProcessData& data = process_data();
    if (data.page == nullptr || data.registry.place().rank == layout::no_rank) return;
    const Registry::Size size = data.registry.distributed_size();
    data.page->tracked_bytes.store(size.all, std::memory_order_relaxed);
    data.page->largest_array_bytes.store(size.largest, std::memory_order_relaxed);
}

DataImage export_data(const link::Roster& after) {
    const Change data;
    return export_image(data->registry, place_in(after, data->self).size);
}

void import_data(DataImage image) {
    const Change data;
    import_image(data->registry, std::move(image));
    data->is_imported = true;
}

void forget_data() { process_data() = {}; }

const Registry& placed_data() {
    const Registry& registry = process_data().registry;
    if (registry.place().rank == layout::no_rank) {
        throw InputError("this rank has no share: it is before its first epoch, or has left or finalised");
    }
    return registry;
}

void track_data(const std::string& name, const Shape& shape, Binding binding) {
    const Change data;
    data->registry.track(name, shape, std::move(binding));
}

void untrack_data(const std::string& name) {
    const Change data;
    data->registry.untrack(name);
}

void declare_constant(const std::string& name) {
    placed_data();
    const Change data;
    Object& object = data->registry.at(name);
    concerning(name, [&] { object.move_to_allocator(data->registry.place()); });
}

void rebalance_data() {
    placed_data();
    const Change data;
    Crew crew(data->group_comm(), data->roster, data->self, data->roster, data->roster);
    agree_on_data(data->registry, crew, Scope::rebalance);
    try {
        move_agreed_data(data->registry, crew, Scope::rebalance);
    } catch (const std::exception& error) {
        end_job(std::string("ductile_rebalance: ") + error.what());
    }
}

}  // namespace ductile::client
