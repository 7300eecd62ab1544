#pragma once

#include <functional>
#include <string>

#include "io/descriptors.hpp"
#include "io/event_loop.hpp"
#include "protocol/stream_messages.hpp"

namespace ductile::agent {

/// A process's standard input: a stretch of the job's, fetched a piece at a time as the pipe empties.
class InputPipe {
public:
    using Ask = std::function<void(uint64_t position)>;

    /// Throws Error.
    InputPipe(io::EventLoop& loop, uint64_t from, uint64_t to, Ask ask);
    /// The process then finds its input at an end.
    ~InputPipe();
    InputPipe(const InputPipe&) = delete;
    InputPipe& operator=(const InputPipe&) = delete;

    /// For the process. Throws Error.
    Descriptor read_end() const;
    uint64_t inode() const;
    void receive(const Input& input);
    /// How far the process has read in the job's input, if it reads nothing meanwhile.
    uint64_t position() const;

private:
    void push();

    io::EventLoop& loop_;
    uint64_t written_to_;
    uint64_t end_;
    Ask ask_;
    io::Pipe pipe_;
    std::string unwritten_;
    io::Watch writable_;
};

}  // namespace ductile::agent
