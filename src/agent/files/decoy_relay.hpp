#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "io/event_loop.hpp"

namespace ductile::agent {

/// At a member's first epoch, its program's descriptors move from the decoys to the real files. Those of its other
/// processes cannot be moved, such as the `tee` of a wrapper script. What they go on to write is appended from here.
class DecoyRelay {
public:
    /// `folder` has the member's decoys, and goes with this object.
    DecoyRelay(io::EventLoop& loop, std::string folder) : loop_(loop), folder_(std::move(folder)) {}
    ~DecoyRelay();
    DecoyRelay(const DecoyRelay&) = delete;
    DecoyRelay& operator=(const DecoyRelay&) = delete;

    /// Decoys are in memory. This calls `on_too_much` with a cause if they take more than is left, before the first
    /// epoch.
    void limit(std::function<void(const std::string& cause)> on_too_much);
    /// What the decoy of that file has beyond `offset` belongs in the file.
    void follow(const std::string& path, int64_t offset);
    /// The same for all of each decoy that is not followed yet.
    void follow_the_rest();

private:
    void pass_on();

    io::EventLoop& loop_;
    std::string folder_;
    std::map<std::string, int64_t> offsets_;  ///< By the path of the real file.
    io::Watch polling_;
    io::Watch weighing_;
};

}  // namespace ductile::agent
