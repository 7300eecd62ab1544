#pragma once

// The standard streams of `ductile run`.

#include <functional>
#include <optional>
#include <string>

#include "base/packet.hpp"
#include "cli/blocking_worker.hpp"
#include "model/stream_messages.hpp"

namespace ductile::cli {

/// Puts "[RANK] " before each line of one stream. A line that another rank interrupts is ended first.
class RankTagger {
public:
    std::string tag(int rank, std::string_view text);

private:
    std::optional<int> open_line_;  ///< Whose line is unfinished.
};

/// Writes the job's output and Ductile's own lines, in the order in which they come, without blocking the loop.
class JobOutput {
public:
    /// `on_failure` gets the errno of the first write that fails. That stream's output is dropped from then on.
    JobOutput(io::EventLoop& loop, bool tag_ranks, int error_fd, std::function<void(int)> on_failure)
        : worker_(loop), tag_ranks_(tag_ranks), on_failure_(std::move(on_failure)), errors_{.fd = error_fd} {}

    void write(const Output& output, io::Callback on_written);
    /// A line of its own on standard error.
    void tell(std::string_view text);
    bool is_flushed() const { return unwritten_ == 0; }

private:
    struct Stream {
        int fd = 0;
        RankTagger tagger;
        bool in_line = false;
        bool failed = false;
    };
    void enqueue(Stream& stream, std::string text, io::Callback on_written);

    BlockingWorker worker_;
    bool tag_ranks_;
    std::function<void(int)> on_failure_;
    Stream output_{.fd = 1};
    Stream errors_;
    Stream notices_{.fd = 2};  ///< While the job's errors go elsewhere.
    size_t unwritten_ = 0;
};

/// Reads standard input a piece at a time. In the background of a terminal it waits until it is in the foreground.
class JobInput {
public:
    /// `on_piece` gets nothing at the end of the input.
    JobInput(io::EventLoop& loop, std::function<void(const std::string&)> on_piece)
        : worker_(loop), on_piece_(std::move(on_piece)) {}

    JobInput(io::EventLoop& loop, const std::function<void(const Packet&)>& send)
        : JobInput(loop, [send](const std::string& piece) { send(Input{.data = piece, .ends = piece.empty()}); }) {}
    /// For every message from the pool.
    void receive(const Packet& packet) {
        if (packet.kind() == "job_submitted" || packet.is<InputTaken>()) read_next();
    }

    /// Does nothing while a piece is being read, or after the end.
    void read_next();

private:
    BlockingWorker worker_;
    std::function<void(const std::string&)> on_piece_;
    bool may_read_ = true;
};

}  // namespace ductile::cli
