#include "daemon/pool_log.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <utility>

#include "base/error.hpp"
#include "model/log_events.hpp"

namespace ductile::daemon {
namespace {

constexpr Duration retry_pause = std::chrono::seconds(1);

}  // namespace

PoolLog::PoolLog(std::string path, int64_t limit) : path_(std::move(path)), limit_(limit) {
    std::ifstream file(path_);
    off_t whole = 0;
    for (std::string line; std::getline(file, line) && !file.eof(); whole += std::ssize(line) + 1) {
        try {
            const std::optional<PoolContinued> head = from_log_line(line).packet.as<PoolContinued>();
            count_ = head ? head->events : count_ + 1;
            if (head) head_bytes_ = std::ssize(line);
        } catch (const Error&) {
            // Readers would stop here, and the jobs must not be lost for that. The journal has the state.
            has_gap_ = true;
            break;
        }
    }
    if (file.is_open() && ::truncate(path_.c_str(), whole) != 0) throw_errno("cannot write the event log " + path_);
    writer_.emplace(path_);
}

void PoolLog::expect(int64_t count) {
    if (count <= count_) return;
    count_ = count;
    has_gap_ = true;
}

void PoolLog::write(int64_t number, const Packet& event) {
    if (number < count_) return;
    expect(number);
    ++count_;
    if (has_gap_) return;
    has_gap_ = true;  // Unless all of the line goes in.
    writer_->append(event);
    has_gap_ = false;
}

void PoolLog::tend(const PoolState& state, Time now) {
    if (!std::exchange(has_gap_, true)) {
        writer_->flush();
        has_gap_ = false;
    }
    // The state is not written again until as much has happened, or a large job's start would cost its square.
    if (!has_gap_ && (writer_->size() < head_bytes_ + std::max(limit_, head_bytes_) || state.stopped)) return;
    if (now < next_try_) return;
    next_try_ = now + retry_pause;

    // Readers find a whole log at every moment of this.
    const std::string draft = path_ + ".new";
    const std::string earlier = earlier_log_path(path_);
    ::unlink(draft.c_str());
    EventLogWriter head(draft);
    try {
        head.append_state(count_, state);
        head.flush();
    } catch (const Error&) {
        ::unlink(draft.c_str());  // It may have taken the room that the journal needs.
        throw;
    }
    ::unlink(earlier.c_str());
    if (::link(path_.c_str(), earlier.c_str()) != 0 && errno != ENOENT) throw_errno("cannot write " + earlier);
    if (::rename(draft.c_str(), path_.c_str()) != 0) throw_errno("cannot write the event log " + path_);
    has_gap_ = true;  // Unless the new file can be opened.
    writer_.emplace(path_);
    head_bytes_ = head.size();
    has_gap_ = false;
    next_try_ = {};
}

}  // namespace ductile::daemon
