#pragma once

#include <functional>
#include <string>

#include "base/descriptor.hpp"
#include "files/protocol.h"
#include "io/event_loop.hpp"

namespace ductile::agent {

/// The FIFO on which a job's processes say which files they use. Their children can find it by its name, whatever
/// descriptors they have closed.
class NotePipe {
public:
    using OnNote = std::function<void(const FileNote& note, const std::string& path)>;

    /// Throws Error.
    NotePipe(io::EventLoop& loop, const std::string& path, OnNote on_note);

    /// Passes on all that has been written so far.
    void drain();

private:
    OnNote on_note_;
    Descriptor fifo_;
    io::Watch readable_;
};

}  // namespace ductile::agent
