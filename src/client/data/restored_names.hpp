#pragma once

#include <map>
#include <set>
#include <string>

#include "client/data/registry.hpp"
#include "snapshot/piece.hpp"

namespace ductile::client {

/// Compares the names of a snapshot with those that the program tracks, which it may do inside the epoch. A misfit
/// throws Error, and must end the job. The default is that of a process that has restored nothing.
class RestoredNames {
public:
    RestoredNames() = default;
    /// Makes room in `registry` for all that old rank 0 had.
    RestoredNames(Registry& registry, const snapshot::Description& description, int new_size);

    /// Before a name is tracked.
    void require_fit(const std::string& name, const ArrayShape& shape) const;
    /// After that, or when it is untracked. True where its data has waited for its callbacks to say where it goes.
    bool claim(const std::string& name);
    /// A name that still waits so, or an empty one.
    std::string unplaced() const { return unplaced_.empty() ? std::string() : *unplaced_.begin(); }

    /// At the program's first call of should_resize or sync, where it is back at the point that was saved.
    void review(const Registry& registry);

private:
    std::map<std::string, ArrayShape> unclaimed_;
    std::set<std::string> unplaced_;
    std::set<std::string> saved_;
    bool is_review_due_ = false;
};

}  // namespace ductile::client
