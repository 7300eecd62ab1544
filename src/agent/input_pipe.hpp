#pragma once

#include <string>

#include "io/descriptors.hpp"
#include "io/event_loop.hpp"

namespace ductile::agent {

/// The standard input of a rank 0. The agent keeps both ends, so that it can take back what the rank has not read.
class InputPipe {
public:
    /// `on_taken` is called when all of a piece is in the pipe.
    InputPipe(io::EventLoop& loop, io::Callback on_taken);
    InputPipe(const InputPipe&) = delete;
    InputPipe& operator=(const InputPipe&) = delete;

    /// For the rank. Throws Error.
    Descriptor read_end() const;
    void write(const std::string& data, bool ends);
    /// Ends the input, and gives all that was written and not read.
    std::string take_back();

private:
    void push();

    io::EventLoop& loop_;
    io::Callback on_taken_;
    io::Pipe pipe_;
    std::string unwritten_;
    bool ends_ = false;
    io::Watch writable_;
};

}  // namespace ductile::agent
