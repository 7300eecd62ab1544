// `--mode restart`. A resize goes as a handover does, but the successors only hold their slots. The commit asks the
// program to stop, and when its last process has gone they are started from `main`, as founders.

#include <fmt/core.h>

#include <algorithm>

#include "core/job.hpp"
#include "core/naming.hpp"

namespace ductile::core {

/// Comes while the member still has its process in the state.
void Job::judge_stop(const MemberExited& exited) {
    const bool has_stop_status = exited.status == spec_.stop.status;
    if (exited.signal != 0 || (exited.status != 0 && !has_stop_status) || exited.mpi == MpiState::initialized) {
        const bool is_unfinalized = exited.signal == 0 && exited.mpi == MpiState::initialized;
        return member_failed(exited.member, std::max(exited.status, 1),
                             fmt::format("{}{} after it was asked to stop", describe_exit(exited),
                                         is_unfinalized ? ", without finalising MPI," : ""));
    }
    has_heeded_stop_ = has_heeded_stop_ || (spec_.stop.status ? has_stop_status : exited.took_stop_file);
    if (std::ranges::any_of(state().seats, [&](const Seat& seat) {
            return seat.member != exited.member && state().processes.contains(seat.member);
        })) {
        return;
    }
    if (std::exchange(has_heeded_stop_, false)) {
        life_.proven = extent_of(state().seats);
        life_.proven_epoch = state().epoch;
        life_.barren_recoveries = 0;
        const Seats& seats = state().resize->after;
        return context_.send(nodes_of(seats), StartMembers{id_, seats});
    }
    notify(fmt::format("{} has finished and is not started again: it was asked to stop, but {}", spec_.name,
                       spec_.stop.status
                           ? fmt::format("no rank exited with status {} (--stop-status)", *spec_.stop.status)
                           : fmt::format("it did not remove {}", spec_.stop.file)));
    winding_down_ = true;
    if (wish_) refuse_wish("the program finished first");
    end(0, "");
}

}  // namespace ductile::core
