#include "client/data/memory_forecast.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/memory.hpp"
#include "client/data/heap.hpp"
#include "client/data/shared_memory.hpp"

namespace ductile::client {
namespace {

/// Calls `visit(rank in the next world)`.
template <class Visit>
void for_each_newcomer(const MoveGroup& group, Visit visit) {
    const Side& after = group.after();
    for (int rank = 0; rank < after.place.size; ++rank) {
        if (after.crew_ranks[rank] == layout::no_rank) visit(after.first_world_rank + rank);
    }
}

/// The bytes that a rank may get.
struct Parcels {
    int64_t for_newcomer = 0;
    int64_t for_stayer = 0;
};

/// Collective. Only `pack` knows where parcels go, and it may run only once. So a newcomer is taken to replace a
/// leaver, and the ranks that stay to share the rest evenly.
Parcels spread_parcels(const MoveGroup& group, int64_t own) {
    std::vector<int64_t> sums{own, group.after().place.rank == layout::no_rank ? 1 : 0};
    group.add_up(sums);
    const int64_t bytes = sums[0];
    const int64_t leavers = sums[1];
    if (leavers == 0) return {};
    const int64_t stayers = group.before().place.size - leavers;
    const int64_t newcomers = group.after().place.size - stayers;
    if (stayers == 0) return {.for_newcomer = bytes / std::max<int64_t>(newcomers, 1)};
    const int64_t for_newcomer = bytes / std::max(leavers, newcomers);
    return {for_newcomer, (bytes - for_newcomer * newcomers) / stayers};
}

}  // namespace

int64_t untracked_heap(const Objects& objects) {
    int64_t bytes = heap::bytes_in_use();
    for (const Registry::Named& named : objects) {
        for (const Buffer* buffer : {named.object->binding().data.get(), named.object->binding().offsets.get()}) {
            if (shared_memory::size_of(buffer->data()) == 0) bytes -= buffer->size();
        }
    }
    return std::max<int64_t>(bytes, 0);
}

MemoryForecast::MemoryForecast(const link::Cross& plan, const std::vector<Room>& rooms, bool hands_over)
    : plan_(plan), rooms_(rooms), hands_over_(hands_over), totals_(plan.after.size() + rooms.size() * sum_count) {
    for (size_t room = 0; room < rooms.size(); ++room) {
        for (const int member : rooms[room].members) room_of_[member] = room;
    }
}

void MemoryForecast::survey(const Objects& objects, MoveGroup& group, int64_t fixed_heap) {
    decide_boundaries(objects, group);
    std::map<int, int64_t> largest_sent;  // By rank in the next world.
    const auto give = [&](int rank, int64_t bytes) {
        totals_[rank] += bytes;
        add(plan_.after[rank].id, growths, bytes);
        add(plan_.after[rank].id, peaks, bytes);
        largest_sent[rank] = std::max(largest_sent[rank], bytes);
    };
    int64_t largest_step = 0;
    int64_t largest_copy = 0;
    int64_t own_saved = 0;
    for (const Registry::Named& named : objects) {
        Footprint step = concerning(named.name, [&] { return named.object->survey(group); });
        const Binding& binding = named.object->binding();
        const int64_t bytes = binding.data->size() + binding.offsets->size();
        for (const auto& [peer, sent] : std::exchange(step.sent, {})) {
            if (group.after().crew_ranks[peer] == layout::no_rank) give(group.after().first_world_rank + peer, sent);
        }
        if (named.object->shape().is_replicated() && group.is_root()) {
            for_each_newcomer(group, [&](int rank) { give(rank, bytes); });
        }
        if (hands_over_ && shared_memory::size_of(binding.data->data()) == 0) {
            largest_copy = std::max(largest_copy, bytes + std::max<int64_t>(step.growth, 0));
        }
        if (named.object->shape().is_saved()) own_saved += bytes;
        present_ += bytes;
        largest_step = std::max(largest_step, step.peak);
        own_ = std::move(own_).then(step);
    }
    for (const auto& [rank, bytes] : largest_sent) add(plan_.after[rank].id, steps, bytes);

    const auto is_packed = [](const Registry::Named& named) { return named.object->shape().layout == Layout::packed; };
    if (std::ranges::any_of(objects, is_packed)) {
        const bool leaves = group.after().place.rank == layout::no_rank;
        const int64_t own = leaves ? std::max<int64_t>(untracked_heap(objects) - fixed_heap, 0) : 0;
        const Parcels parcels = spread_parcels(group, own);
        guesses_parcels_ = parcels.for_newcomer + parcels.for_stayer >= negligible_bytes;
        // Parcels and what `unpack` makes of them exist side by side.
        const int64_t received = 2 * parcels.for_stayer;
        own_ = std::move(own_).then(leaves ? Footprint{-own, own} : Footprint{received, received});
        present_ += own;
        if (group.is_root()) for_each_newcomer(group, [&](int rank) { give(rank, 2 * parcels.for_newcomer); });
    }

    // The program's own arrays are taken to be as large as what it has put, and to be shared evenly.
    if (std::ranges::any_of(objects, [](const Registry::Named& named) { return named.object->shape().is_saved(); })) {
        std::vector<int64_t> total{own_saved};
        group.add_up(total);
        const int64_t share = total[0] / group.after().place.size;
        const int64_t growth = (group.after().place.rank == layout::no_rank ? 0 : share) - own_saved;
        own_ = std::move(own_).then({growth, std::max<int64_t>(growth, 0)});
        present_ += own_saved;
        if (group.is_root()) for_each_newcomer(group, [&](int rank) { give(rank, share); });
    }

    // On its way to the successor, one buffer at a time exists twice. A leaver of a shrink has none left by then.
    if (group.after().place.rank == layout::no_rank && plan_.between.empty()) largest_copy = 0;
    const int self = plan_.before[group.before().first_world_rank + group.before().place.rank].id;
    add(self, growths, own_.growth);
    add(self, peaks, std::max(own_.peak, std::max<int64_t>(own_.growth, 0) + largest_copy));
    add(self, steps, std::max(largest_step, largest_copy));
}

std::string MemoryForecast::lack(const MoveGroup& world, const MoveGroup& group) {
    world.add_up(totals_);
    std::string text = own_lack(world, group);
    if (text.empty() && group.is_root()) text = lack_of_newcomers(group);
    return text.empty() ? lack_of_nodes(world) : text;
}

std::string MemoryForecast::shortfall(const std::string& who, int64_t needed, const Headroom& headroom) const {
    if (needed <= headroom.bytes) return {};
    return who + " would need " + format_bytes(needed) + " more for tracked data" +
           (guesses_parcels_ ? ", with parcels reckoned by the heap of the ranks that leave" : "") + ", but " +
           headroom.limit + " leaves " + format_bytes(headroom.bytes) +
           "; choose another size, or give the job more memory";
}

void MemoryForecast::add(int member, Sum sum, int64_t bytes) {
    const auto found = room_of_.find(member);
    if (found != room_of_.end()) totals_[plan_.after.size() + found->second * sum_count + sum] += bytes;
}

// Buffers move one at a time, so what a rank has sent makes room for the next buffers of its neighbours on the node.
int64_t MemoryForecast::need_of(size_t room) const {
    const int64_t* const sums = &totals_[plan_.after.size() + room * sum_count];
    return std::min(sums[peaks], std::max<int64_t>(sums[growths], 0) + sums[steps]);
}

std::string MemoryForecast::own_lack(const MoveGroup& world, const MoveGroup& group) const {
    const bool moves_here = !hands_over_ || (plan_.between.empty() && plan_.after.size() <= plan_.before.size());
    std::string text;
    if (moves_here && own_.peak >= negligible_bytes) {
        text = shortfall(group.own_name(), own_.peak, process_headroom(::getpid()));
    }
    if (!hands_over_ || !text.empty()) return text;
    return lack_of_new_process(plan_.before[world.rank()].id, present_ + (moves_here ? own_.growth : own_.peak),
                               "the successor of " + group.own_name());
}

std::string MemoryForecast::lack_of_newcomers(const MoveGroup& group) const {
    std::string text;
    for_each_newcomer(group, [&](int rank) {
        if (text.empty())
            text = lack_of_new_process(plan_.after[rank].id, totals_[rank], "new rank " + std::to_string(rank));
    });
    return text;
}

std::string MemoryForecast::lack_of_new_process(int member, int64_t needed, const std::string& who) const {
    const auto found = room_of_.find(member);
    if (found == room_of_.end() || needed < negligible_bytes) return {};
    const Room& room = rooms_[found->second];
    return shortfall(who, needed, {room.process_bytes, room.process_limit});
}

// A node's first old rank looks for itself, since the agent's figure may be a long step old.
std::string MemoryForecast::lack_of_nodes(const MoveGroup& world) const {
    std::vector<int> judges(rooms_.size(), layout::no_rank);
    for (int rank = world.size() - 1; rank >= 0; --rank) {
        const auto found = room_of_.find(plan_.before[rank].id);
        if (found != room_of_.end()) judges[found->second] = rank;
    }
    for (size_t at = 0; at < rooms_.size(); ++at) {
        if (std::max(judges[at], 0) != world.rank() || need_of(at) < negligible_bytes) continue;
        const Room& room = rooms_[at];
        const Headroom headroom =
            judges[at] == layout::no_rank ? Headroom{room.node_bytes, room.node_limit} : node_headroom();
        if (std::string text = shortfall("the ranks on " + room.node, need_of(at), headroom); !text.empty())
            return text;
    }
    return {};
}

}  // namespace ductile::client
