// What a job's shape and activation mean for its life.

#include <fmt/core.h>

#include <algorithm>

#include "core/job.hpp"
#include "model/resource_map.hpp"

namespace ductile::core {
namespace {

/// As `timeout` exits.
constexpr int out_of_time_status = 124;

}  // namespace

/// A plain process cannot be renumbered, so a newcomer gets the lowest index that none of those has that stay.
void Job::cast_plain(Seats& newcomers, const std::vector<MemberId>& leavers) const {
    if (spec_.activation == Activation::mpi) return;
    std::set<int> taken;
    NodeNames manned;
    for (const Seat& seat : seats_after(state().seats, {}, leavers)) {
        if (!seat.index) continue;
        taken.insert(*seat.index);
        manned.insert(seat.node);
    }
    int index = 0;
    for (Seat& seat : newcomers) {
        if (spec_.activation == Activation::single && !taken.empty()) return;
        if (spec_.activation == Activation::spreadsingle && !manned.insert(seat.node).second) continue;
        while (!taken.insert(index).second) ++index;
        seat.index = index;
    }
}

void Job::send_map_ahead(const Seats& newcomers) {
    if (spec_.activation != Activation::mpi) return;
    NodeNames nodes = nodes_of(newcomers);
    for (const Seat& seat : state().seats) nodes.erase(seat.node);
    if (nodes.empty()) return;
    context_.send(nodes, ResourcesGranted{id_, map_of(spec_.name, state().epoch, state().seats, geometry_.threads)});
}

std::optional<Duration> Job::time_left() const {
    if (!spec_.shape.wall_time || !wall_deadline_) return spec_.shape.wall_time;
    return *wall_deadline_ - context_.now();
}

void Job::review_shape() {
    if (state().phase != JobPhase::running) return;
    if (attempt_ && !closing_ && spec_.activation != Activation::mpi) attempt_->release_plain();
    if (spec_.shape.wall_time && (!closing_ || (has_offspring_ && !failure()))) {
        if (!wall_deadline_) wall_deadline_ = started_ + *spec_.shape.wall_time;
        if (context_.due(*wall_deadline_)) {
            return fail(out_of_time_status,
                        fmt::format("its wall time of {} is over", format_duration(*spec_.shape.wall_time)));
        }
    }
    // Members that only hold slots never exit by themselves.
    const auto runs = [this](const Seat& seat) { return seat.index && state().processes.contains(seat.member); };
    const bool has_idle = spec_.activation == Activation::single || spec_.activation == Activation::spreadsingle;
    if (has_idle && !attempt_ && !is_interrupted() && std::ranges::none_of(state().seats, runs)) end(status_, cause_);
}

}  // namespace ductile::core
