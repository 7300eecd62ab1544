#include "cli/job_streams.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <thread>
#include <utility>

#include "cli/console.hpp"

namespace ductile::cli {
namespace {

using namespace std::chrono_literals;

bool is_in_background() {
    const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
    return foreground > 0 && foreground != ::getpgrp();
}

/// Empty at the end, and for an input that cannot be read, such as the one that nohup leaves.
std::string read_piece() {
    constexpr size_t piece_bytes = 65536;
    std::string piece(piece_bytes, '\0');
    while (true) {
        const bool was_in_background = is_in_background();
        const ssize_t got = ::read(STDIN_FILENO, piece.data(), piece.size());
        if (got >= 0) return piece.erase(static_cast<size_t>(got));
        if (errno == EAGAIN) {
            pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
            ::poll(&input, 1, -1);
        } else if (errno == EIO && (was_in_background || is_in_background())) {
            // This is what takes the place of SIGTTIN. Nothing tells a running process of `fg`.
            std::this_thread::sleep_for(200ms);
        } else if (errno != EINTR) {
            return "";
        }
    }
}

}  // namespace

std::string RankTagger::tag(int rank, std::string_view text) {
    const std::string label = fmt::format("[{}] ", rank);
    std::string tagged;
    while (!text.empty()) {
        if (open_line_ != rank) tagged.append(open_line_ ? "\n" : "").append(label);
        const size_t end = text.find('\n');
        const std::string_view line = end == std::string_view::npos ? text : text.substr(0, end + 1);
        open_line_ = end == std::string_view::npos ? std::optional(rank) : std::nullopt;
        tagged += line;
        text.remove_prefix(line.size());
    }
    return tagged;
}

void JobOutput::write(const Output& output, io::Callback on_written) {
    Stream& stream = output.is_error ? errors_ : output_;
    enqueue(stream, tag_ranks_ ? stream.tagger.tag(output.rank, output.text) : output.text, std::move(on_written));
}

void JobOutput::tell(std::string_view text) {
    Stream& stream = errors_.fd == notices_.fd ? errors_ : notices_;
    stream.tagger = {};
    enqueue(stream, (stream.in_line ? "\n" : "") + notice_line(text), [] {});
}

void JobOutput::enqueue(Stream& stream, std::string text, io::Callback on_written) {
    if (stream.failed) return on_written();
    if (!text.empty()) stream.in_line = text.back() != '\n';
    ++unwritten_;
    worker_.add([this, &stream, fd = stream.fd, text = std::move(text), on_written = std::move(on_written)] {
        return [this, &stream, on_written, failure = write_stream(fd, text)] {
            --unwritten_;
            if (failure != 0 && !std::exchange(stream.failed, true)) on_failure_(failure);
            on_written();
        };
    });
}

void JobInput::read_next() {
    if (!std::exchange(may_read_, false)) return;
    worker_.add([this] {
        return [this, piece = read_piece()] {
            may_read_ = !piece.empty();
            on_piece_(piece);
        };
    });
}

}  // namespace ductile::cli
