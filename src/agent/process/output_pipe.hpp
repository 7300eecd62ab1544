#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "base/descriptor.hpp"
#include "io/event_loop.hpp"

namespace ductile::agent {

/// Holds back the unfinished last line of a stream.
class LineBuffer {
public:
    /// A longer line is given out in pieces.
    static constexpr size_t max_line_bytes = size_t{1} << 20;

    /// Gives the lines that `bytes` complete.
    std::string add(std::string_view bytes) {
        const size_t complete = bytes.rfind('\n') + 1;
        std::string lines = complete > 0 ? take_rest().append(bytes.substr(0, complete)) : std::string();
        rest_ += bytes.substr(complete);
        if (rest_.size() >= max_line_bytes) lines += take_rest();
        return lines;
    }

    bool has_rest() const { return !rest_.empty(); }
    std::string take_rest() { return std::exchange(rest_, {}); }

private:
    std::string rest_;
};

/// Reads one output stream of a process, and passes it on in whole lines.
class OutputPipe {
public:
    using OnText = std::function<void(std::string text)>;

    /// The callbacks must not destroy it. `on_closed` is called when the last writer has gone.
    OutputPipe(io::EventLoop& loop, Descriptor read_end, OnText on_text, io::Callback on_closed);
    OutputPipe(const OutputPipe&) = delete;
    OutputPipe& operator=(const OutputPipe&) = delete;

    /// While it is paused the pipe fills, and then the writer waits.
    void set_paused(bool is_paused);
    /// Reads what the pipe holds now, paused or not.
    void drain();
    /// The same, and passes on an unfinished line too.
    void flush();
    bool is_closed() const { return !pipe_; }

private:
    size_t read_once();
    void pass_on(std::string text);
    void watch_rest();

    io::EventLoop& loop_;
    Descriptor pipe_;
    OnText on_text_;
    io::Callback on_closed_;
    LineBuffer lines_;
    size_t texts_passed_ = 0;
    io::Watch readable_;
    io::Watch rest_overdue_;
};

}  // namespace ductile::agent
