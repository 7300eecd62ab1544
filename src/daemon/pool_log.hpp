#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/duration.hpp"
#include "eventlog/event_log.hpp"

namespace ductile {
struct PoolState;
}

namespace ductile::daemon {

/// Writes a pool's event log, and keeps it to two files of about `limit` bytes, or of twice a larger state. Events are
/// numbered from the pool's start, through all its files and coordinators. All but `count` throw Error.
class PoolLog {
public:
    /// Goes on with the file if there is one, less a last line that is torn.
    PoolLog(std::string path, int64_t limit);

    int64_t count() const { return count_; }
    /// That many have been given to this log or its predecessors.
    void expect(int64_t count);
    /// Does nothing for a number that the log has already.
    void write(int64_t number, const Packet& event);
    /// Lets readers see all that has been written, and begins a new file when this one is full, or lacks events.
    /// `state` is the fold of all events so far.
    void tend(const PoolState& state, Time now);

private:
    std::string path_;
    int64_t limit_;
    std::optional<EventLogWriter> writer_;
    int64_t count_ = 0;
    int64_t head_bytes_ = 0;  ///< Of the line that stands for the earlier files.
    bool has_gap_ = false;
    Time next_try_{};
};

}  // namespace ductile::daemon
