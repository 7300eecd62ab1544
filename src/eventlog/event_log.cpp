#include "eventlog/event_log.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/duration.hpp"
#include "base/error.hpp"
#include "base/posix.hpp"
#include "base/text.hpp"
#include "model/log_events.hpp"

namespace ductile {

double wall_clock_now() {
    return to_seconds(std::chrono::duration_cast<Duration>(std::chrono::system_clock::now().time_since_epoch()));
}

EventLogWriter::EventLogWriter(std::string path)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) {
    if (!file_) throw_errno("cannot open the event log " + path_);
    size_ = ::lseek(file_.get(), 0, SEEK_END);
}

void EventLogWriter::append(const Packet& event) {
    add_log_line(pending_, event, wall_clock_now(), [this] { flush_if_long(); });
    pending_ += '\n';
    flush_if_long();
}

void EventLogWriter::append_state(int64_t events, const PoolState& state) {
    add_state_line(pending_, events, state, wall_clock_now(), [this] { flush_if_long(); });
    pending_ += '\n';
}

void EventLogWriter::flush_if_long() {
    constexpr size_t most_pending_bytes = size_t{64} << 10;
    if (pending_.size() >= most_pending_bytes) flush();
}

void EventLogWriter::flush() {
    const bool is_written = write_fully(file_.get(), pending_);
    size_ += std::ssize(pending_);
    pending_.clear();
    if (!is_written) throw_errno("cannot write the event log " + path_);
}

EventLogReader::EventLogReader(std::string path)
    : path_(std::move(path)),
      open_path_(earlier_log_path(path_)),
      file_(::open(open_path_.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (file_) return;
    open_path_ = path_;
    file_.reset(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file_) throw_errno("cannot open the event log " + path_);
}

std::optional<LoggedEvent> EventLogReader::next() {
    while (auto line = next_line()) {
        ++line_number_;
        if (trim(*line).empty()) continue;
        try {
            LoggedEvent event = from_log_line(std::string(trim(*line)));
            const auto head = event.packet.as<PoolContinued>();
            const int64_t before = std::exchange(events_, head ? head->events : events_ + 1);
            if (!head || before != events_) return event;
        } catch (const Error& error) {
            throw Error(
                fmt::format("cannot read the event log {}, line {}: {}", open_path_, line_number_, error.what()));
        }
    }
    return std::nullopt;
}

bool EventLogReader::find_sequel() {
    if (sequel_) {
        file_ = std::move(sequel_);
        open_path_ = path_;
        offset_ = 0;
        line_number_ = 0;
        return true;
    }
    Descriptor file(::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat ours = {};
    struct stat latest = {};
    if (::fstat(file_.get(), &ours) != 0 || ::fstat(file.get(), &latest) != 0 || ours.st_ino == latest.st_ino) {
        return false;
    }
    // It may also be the log of a new pool of that name.
    std::array<char, 128> start{};
    const ssize_t got = std::max<ssize_t>(::pread(file.get(), start.data(), start.size(), 0), 0);
    const std::string_view text(start.data(), static_cast<size_t>(got));
    if (text.find(fmt::format(R"("event":"{}")", PoolContinued::record_name)) == std::string_view::npos) return false;
    sequel_ = std::move(file);
    return true;
}

void EventLogReader::read_from_line_start(size_t bytes) {
    offset_ += static_cast<off_t>(std::exchange(consumed_, 0));
    buffer_.resize(bytes);
    const ssize_t got = ::pread(file_.get(), buffer_.data(), bytes, offset_);
    buffer_.resize(static_cast<size_t>(std::max<ssize_t>(got, 0)));
    if (got < 0) throw_errno("cannot read the event log " + path_);
}

std::optional<std::string> EventLogReader::next_line() {
    size_t end = buffer_.find('\n', consumed_);
    for (size_t wanted = 65536; end == std::string::npos;) {
        // A line comes from one read, because a coordinator that is started again writes over a torn one.
        read_from_line_start(wanted);
        end = buffer_.find('\n');
        if (end != std::string::npos) break;
        if (buffer_.size() > max_line_bytes) {
            throw Error(fmt::format("cannot read the event log {}, line {}: it is longer than {} MiB", open_path_,
                                    line_number_ + 1, max_line_bytes >> 20));
        }
        if (buffer_.size() == wanted) {
            wanted = std::min(2 * wanted, max_line_bytes + 1);
        } else if (!find_sequel()) {
            return std::nullopt;
        }
    }
    const size_t start = std::exchange(consumed_, end + 1);
    return buffer_.substr(start, end - start);
}

}  // namespace ductile
