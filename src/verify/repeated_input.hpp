#pragma once

#include <string>

#include "base/descriptor.hpp"
#include "io/event_loop.hpp"

namespace ductile::verify {

/// Gives every run the same standard input: ours, unless that is a terminal. It reads only as far as some run does, so
/// a pipe that stays open or never ends holds nothing up. What it has read is kept in the file `spool`.
class RepeatedInput {
public:
    RepeatedInput(io::EventLoop& loop, const std::string& spool);

    /// For a new run, which takes the place of the last.
    Descriptor open();

private:
    void fetch();
    void feed();

    io::EventLoop& loop_;
    Descriptor spool_;
    bool has_ended_;
    Descriptor pipe_;
    off_t fed_ = 0;
    io::Watch watch_;
};

}  // namespace ductile::verify
