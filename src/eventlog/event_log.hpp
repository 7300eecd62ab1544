#pragma once

// A pool's event log: one line of JSON for each event of model/events.hpp. See docs/reference/event-log.md.

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "base/packet.hpp"
#include "model/ids.hpp"

namespace ductile {

struct PoolState;

/// Seconds since 1970, as the log has them.
double wall_clock_now();

/// The line for an event, without its newline. Throws Error for a packet that is no event.
std::string to_log_line(const Packet& event, double time);
/// Appends it to `text`. That may be emptied by `on_item`, which comes after each item of a list.
void add_log_line(std::string& text, const Packet& event, double time, const std::function<void()>& on_item);
/// The same for a PoolContinued, without a copy of the state.
void add_state_line(std::string& text, int64_t events, const PoolState& state, double time,
                    const std::function<void()>& on_item);

/// Where the part of a log is that comes before the file at `path`.
inline std::string earlier_log_path(const std::string& path) { return path + ".1"; }

class EventLogWriter {
public:
    /// Appends to the file, which it creates for its owner alone. Throws Error.
    explicit EventLogWriter(std::string path);

    /// These stamp the line with the time. Readers may see it only after `flush`. All throw Error, as on a full disk.
    void append(const Packet& event);
    void append_state(int64_t events, const PoolState& state);
    void flush();
    int64_t size() const { return size_ + std::ssize(pending_); }

private:
    void flush_if_long();

    std::string path_;
    Descriptor file_;
    int64_t size_ = 0;
    std::string pending_;
};

struct LoggedEvent {
    double time = 0;
    std::optional<JobId> job;  ///< The one that it concerns, if any.
    Packet packet;             ///< Of a kind that this release does not know, it has only the name.
    std::string line;          ///< As it is stored, without the newline.
};

/// Throws Error for a line that is no event, and for one that announces a newer format.
LoggedEvent from_log_line(std::string line);

/// The event's fields for people: `job=1 round=2 cause="no slots"`.
std::string describe_fields(const LoggedEvent& event);

/// Reads both files of a log as one, and follows it into new files. The first event is PoolStarted, or else
/// PoolContinued. That comes again only where events are missing.
class EventLogReader {
public:
    static constexpr size_t max_line_bytes = size_t{1} << 30;  ///< The state takes about 250 bytes for each rank.

    /// Throws Error.
    explicit EventLogReader(std::string path);

    /// Nothing at the end of the file, or where its last line is unfinished. A later call finds what was added since.
    /// Throws Error, with the file and the line number, for a damaged line or a newer format.
    std::optional<LoggedEvent> next();

private:
    std::optional<std::string> next_line();
    void read_from_line_start(size_t bytes);
    /// Whether there is more to read, since the log has gone on to another file.
    bool find_sequel();

    std::string path_;
    std::string open_path_;
    Descriptor file_;
    Descriptor sequel_;   ///< The next file, while the last lines of this one are read.
    int64_t events_ = 0;  ///< From the pool's start.
    std::string buffer_;
    off_t offset_ = 0;     ///< Of the buffer in the file.
    size_t consumed_ = 0;  ///< Of the buffer.
    long line_number_ = 0;
};

}  // namespace ductile
