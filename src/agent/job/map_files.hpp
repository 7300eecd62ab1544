#pragma once

#include <optional>

#include "agent/mpi/scratch.hpp"
#include "agent/process/environment.hpp"
#include "model/resource_map.hpp"

namespace ductile::agent {

/// A job's resource map on this node, in each of its forms. A reader sees a whole old file or a whole new one.
/// The methods that change files throw Error.
class MapFiles {
public:
    explicit MapFiles(const Scratch& scratch) : scratch_(scratch) {}

    /// Writes the next map beside the present one. This is the costly half, and is done while the job computes.
    void stage(const ResourceMap& map);
    /// Puts what was last staged in the present one's place.
    void publish();

    /// Where processes find the files; nothing before the first `stage`.
    Variables variables() const;

private:
    const Scratch& scratch_;
    std::optional<Scratch::Folder> folder_;
};

}  // namespace ductile::agent
