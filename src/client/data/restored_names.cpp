#include "client/data/restored_names.hpp"

#include <algorithm>
#include <utility>

#include "client/session/agent_link.hpp"

namespace ductile::client {
namespace {

[[noreturn]] void throw_misfit(const std::string& difference) {
    throw Error("the snapshot does not fit this program: " + difference +
                "; resume with the program and the input that wrote it");
}

void require_same(const std::string& name, const ArrayShape& saved, const ArrayShape& tracked) {
    if (saved == tracked) return;
    throw_misfit("it holds \"" + name + "\" as " + saved.describe() + ", but the program tracks it as " +
                 tracked.describe());
}

void require_saved(const Registry& registry, const Manifest& saved, const std::vector<std::string>& excused) {
    for (const auto& [name, object] : registry.objects()) {
        if (std::ranges::find(excused, name) != excused.end()) continue;
        const auto found = saved.entries.find(name);
        if (found == saved.entries.end()) throw_misfit("it does not hold \"" + name + "\", which the program tracks");
        require_same(name, found->second.shape, object->shape());
    }
}

}  // namespace

RestoredNames::RestoredNames(Registry& registry, const snapshot::Description& description, int new_size)
    : is_review_due_(true) {
    Manifest saved{.retired = description.retired};
    for (const auto& [name, entry] : description.entries) {
        saved.entries[name] = {entry.shape, entry.cuts, entry.uses_allocator, entry.is_constant};
    }
    require_saved(registry, saved, saved.retired);
    registry.expect(saved);
    require_saved(registry, saved, {});

    for (const auto& [name, object] : registry.objects()) {
        saved_.insert(name);
        if (object->is_tracked() || object->shape().is_saved()) continue;
        const ArrayShape& shape = unclaimed_[name] = object->shape();
        // Any boundaries are right for a weighted partition, whose callback needs data that is tracked after it.
        if (shape.needs_callbacks() && shape.layout != Layout::weighted_partition && description.size != new_size) {
            unplaced_.insert(name);
        }
    }
}

void RestoredNames::require_fit(const std::string& name, const ArrayShape& shape) const {
    if (const auto found = unclaimed_.find(name); found != unclaimed_.end()) require_same(name, found->second, shape);
}

bool RestoredNames::claim(const std::string& name) {
    unclaimed_.erase(name);
    return unplaced_.erase(name) > 0;
}

// Either finding alone can be the program's intention. Both together are another program, or a name that has changed.
void RestoredNames::review(const Registry& registry) {
    if (!std::exchange(is_review_due_, false)) return;
    std::string added;
    for (const Registry::Named& named : registry.objects()) {
        if (added.empty() && !saved_.contains(named.name)) added = '"' + named.name + '"';
    }
    const std::string left = unclaimed_.empty() ? "" : '"' + unclaimed_.begin()->first + '"';
    if (!added.empty() && !left.empty()) {
        throw_misfit("it holds " + left + ", which the program has not tracked, and not " + added + ", which it has");
    }
    if (!added.empty())
        warn("restored names", "the snapshot does not hold " + added + ", which therefore starts fresh");
    if (!left.empty()) warn("restored names", "the snapshot holds " + left + ", which the program has not tracked");
}

}  // namespace ductile::client
