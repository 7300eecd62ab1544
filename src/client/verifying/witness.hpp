#pragma once

#include <mpi.h>

#include <atomic>
#include <memory>
#include <string>

#include "link/page.hpp"
#include "snapshot/verifying.hpp"

namespace ductile::client {

/// Whether this is a run of `ductile verify`, which alone then decides on resizes and snapshots.
bool is_being_verified();

/// A process's part in such a run: it counts the steps, writes samples of the data, and waits where a crossing
/// is planned. It leaves the page's count at 0, so that the agreement falls on the call that waits.
class Witness {
public:
    /// Null in any other run, and in a spawned job. MPI must be up.
    static std::unique_ptr<Witness> create(const link::Page& page, std::string group);
    Witness(const link::Page& page, std::string group);

    /// `world` is Ductile's own communicator.
    void begin_epoch(MPI_Comm world, int epoch);
    /// For ductile_should_resize and ductile_sync. Collective where a sample is due. True if a crossing is due.
    bool step();
    /// For ductile_resize_pending, on any thread.
    void poll();
    /// The work has ended.
    void finish();

private:
    using State = snapshot::RankStatus::State;

    void show(State state);
    void show_progress();
    bool is_at_crossing(snapshot::Step step);
    void await_crossing(bool may_use_mpi);
    [[noreturn]] void await_end();
    void idle(bool may_use_mpi) const;
    void sample(snapshot::Step step);

    const link::Page& page_;
    MPI_Comm world_ = MPI_COMM_NULL;
    size_t epoch_ = 0;
    std::string group_;
    std::string folder_;
    int rank_ = 0;
    int size_ = 0;
    snapshot::Script script_;
    snapshot::RankStatus* status_ = nullptr;  ///< Mapped from its file, for good: another thread may poll.
    std::atomic<bool> has_waited_{false};
    std::atomic<int64_t> shown_second_{0};
};

}  // namespace ductile::client
