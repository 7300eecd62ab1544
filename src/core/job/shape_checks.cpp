#include "core/job/shape_checks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "core/job/spread.hpp"

namespace ductile::core {
namespace {

void check_sum(const char* verb, const std::string& job, const std::vector<SizeSet>& wanted, const SizeSet& totals) {
    if (sizes_near(wanted, std::vector<int>(wanted.size(), 1), totals)) return;
    std::vector<std::string> parts;
    parts.reserve(wanted.size());
    for (const SizeSet& sizes : wanted) parts.push_back(sizes.to_string());
    throw InputError(fmt::format("cannot {} {}: its shape holds {} processes, and its groups would have {}", verb, job,
                                 totals.to_string(), join(parts, " + ")));
}

}  // namespace

std::vector<GroupSummary> summarise_groups(const JobSpec& spec, const Geometry& geometry) {
    std::vector<GroupSummary> groups;
    std::vector<SizeSet> wanted;
    for (const GroupSpec& group : spec.groups) {
        if (group.command.empty()) throw InputError(fmt::format("cannot start {}: no program was named", spec.name));
        if (!group.nodes.empty() && limits_nodes(geometry)) {
            throw InputError(
                fmt::format("cannot start {}: a group with hosts of its own does not go with limits on "
                            "the number of nodes or on what each has",
                            spec.name));
        }
        const SizeSet allowed =
            group.allowed.multiples_of(geometry.tile)
                .intersect(spec.groups.size() == 1 ? geometry.totals : SizeSet::between(1, geometry.totals.max()));
        wanted.push_back(group.sizes.intersect(allowed));
        if (wanted.back().empty()) {
            throw InputError(fmt::format("cannot start {}: -n {} has no size that obeys --allow {} and --tile {}",
                                         spec.name, group.sizes.to_string(), group.allowed.to_string(), spec.tile));
        }
        groups.push_back({group.name, group.command.front(), wanted.back(), allowed});
    }
    check_sum("start", spec.name, wanted, geometry.totals);
    return groups;
}

void check_request(const JobState& job, const Geometry& geometry, const std::vector<SizeSet>& wanted,
                   const std::vector<MemberId>& leavers) {
    check_sum("resize", job.name, wanted, geometry.totals);
    if (job.activation != Activation::single && job.activation != Activation::spreadsingle) return;
    const auto leaves = [&leavers](const Seat& seat) { return std::ranges::binary_search(leavers, seat.identity()); };
    for (const Seat& seat : job.seats) {
        if (!seat.index || !leaves(seat)) continue;
        const auto is_orphaned = [&](const Seat& other) { return other.node == seat.node && !leaves(other); };
        if (job.activation == Activation::spreadsingle && std::ranges::none_of(job.seats, is_orphaned)) continue;
        throw InputError(fmt::format("cannot resize {}: member {} is its one process on {}, which has the other slots",
                                     job.name, seat.identity(), seat.node));
    }
}

}  // namespace ductile::core
