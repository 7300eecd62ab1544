#include "core/job/size_request.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "core/job/spread.hpp"
#include "model/events.hpp"
#include "model/pool_state.hpp"

namespace ductile::core {
namespace {

[[noreturn]] void refuse_group(const JobState& job, const std::string& name) {
    std::vector<std::string> names;
    for (const GroupSummary& group : job.groups) names.push_back(group.name);
    throw InputError(name.empty() ? fmt::format("name one of its groups ({})", join(names, ", "))
                                  : fmt::format("it has no group '{}', only {}", name, join(names, ", ")));
}

/// Changes add up: they start from the one size that is wanted, or else from where the job is or is going.
SizeSet changed_size(const JobState& job, size_t group, const SizeSet& wanted, int change) {
    const int present = count_in_group(job.future_seats(), static_cast<int>(group));
    const int base = wanted.min() == wanted.max() || present == 0 ? wanted.min() : present;
    if (base + change < 1 || base + change > SizeSet::max_size) {
        throw InputError(fmt::format("{}{:+} is not from 1 to {}", base, change, SizeSet::max_size));
    }
    return SizeSet::exactly(base + change);
}

std::string describe(const JobState& job, const std::vector<SizeSet>& sizes) {
    if (sizes.size() == 1) return sizes.front().to_string();
    std::vector<std::string> parts;
    for (size_t i = 0; i < sizes.size(); ++i) parts.push_back(job.groups[i].name + "=" + sizes[i].to_string());
    return join(parts, " ");
}

std::string describe_request(const JobState& job, const std::vector<SizeSet>& sizes) {
    const char* verb = "resize";
    if (sizes.size() == 1 && job.size() > 0 && sizes.front().min() > job.size()) verb = "grow";
    if (sizes.size() == 1 && sizes.front().max() < job.size()) verb = "shrink";
    return fmt::format("{} {} to {}", verb, job.name, describe(job, sizes));
}

/// `members` are in rising order.
bool seats_any(const Seats& seats, const std::vector<MemberId>& members) {
    return !members.empty() && std::ranges::any_of(seats, [&](const Seat& seat) {
        return std::ranges::binary_search(members, seat.identity());
    });
}

void check_sum(const char* verb, const std::string& job, const std::vector<SizeSet>& wanted, const SizeSet& totals) {
    if (sizes_near(wanted, std::vector<int>(wanted.size(), 1), totals)) return;
    std::vector<std::string> parts;
    parts.reserve(wanted.size());
    for (const SizeSet& sizes : wanted) parts.push_back(sizes.to_string());
    throw InputError(fmt::format("cannot {} {}: its shape holds {} processes, and its groups would have {}", verb, job,
                                 totals.to_string(), join(parts, " + ")));
}

}  // namespace

std::vector<SizeSet> wanted_sizes(const JobState& job) {
    std::vector<SizeSet> sizes;
    sizes.reserve(job.groups.size());
    for (const GroupSummary& group : job.groups) sizes.push_back(group.wanted);
    return sizes;
}

std::vector<SizeSet> resolve_request(const JobState& job, const std::string& group, const std::string& text) {
    std::vector<SizeSet> sizes = wanted_sizes(job);
    std::map<std::string, size_t> indices;
    for (size_t index = 0; index < job.groups.size(); ++index) indices.emplace(job.groups[index].name, index);
    if (job.groups.size() == 1) indices[""] = 0;
    try {
        for (const GroupWish& wish : parse_wishes(text)) {
            const std::string& name = wish.group.empty() ? group : wish.group;
            if (!indices.contains(name)) refuse_group(job, name);
            const size_t index = indices.at(name);
            const SizeSet asked = wish.sizes.empty() ? changed_size(job, index, sizes[index], wish.change) : wish.sizes;
            const SizeSet& allowed = job.groups[index].allowed;
            sizes[index] = asked.intersect(allowed);
            if (!sizes[index].empty()) continue;
            const Shape sizing{job.shape.cpus, job.shape.cpus_per_node, job.shape.nodes, job.shape.processes_per_node};
            const std::string shape = describe_shape(sizing, 1);
            throw InputError(fmt::format("{} is not allowed; --allow{} and --tile leave only {}", asked.to_string(),
                                         shape.empty() ? "" : fmt::format(", its shape ({})", shape),
                                         allowed.to_string()));
        }
    } catch (const InputError& error) {
        throw InputError(fmt::format("cannot resize {}: {}", job.name, error.what()));
    }
    return sizes;
}

std::vector<MemberId> resolve_leavers(const JobState& job, const std::vector<MemberId>& leavers, int tile) {
    if (leavers.empty() && job.dismissed.empty()) return {};
    std::set<MemberId> unknown(leavers.begin(), leavers.end());
    std::vector<MemberId> dismissed;
    std::map<std::pair<std::string, int>, int> by_node_and_group;
    for (const Seat& seat : job.seats) {
        if (unknown.erase(seat.identity()) == 0 && !job.is_dismissed(seat.identity())) continue;
        dismissed.push_back(seat.identity());
        ++by_node_and_group[{seat.node, seat.group}];
    }
    if (!unknown.empty()) {
        throw InputError(fmt::format("cannot resize {0}: it has no member {1}; `ductile status {0}` lists its members",
                                     job.name, *unknown.begin()));
    }
    for (const auto& [place, count] : by_node_and_group) {
        if (count % tile == 0) continue;
        throw InputError(fmt::format("cannot resize {}: {} would leave {}, and --tile takes {} at a time", job.name,
                                     counted(count, "member"), place.first, tile));
    }
    std::ranges::sort(dismissed);
    return dismissed;
}

std::string shrink_request(const JobState& job, const std::vector<MemberId>& dismissed) {
    std::map<int, int> counts;
    for (const Seat& seat : job.future_seats()) {
        if (std::ranges::binary_search(dismissed, seat.identity()) && !job.is_dismissed(seat.identity()))
            ++counts[seat.group];
    }
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [group, count] : counts) {
        parts.push_back(fmt::format("{}=-{}", job.group(group).name, count));
    }
    return join(parts, " ");
}

bool is_as_wanted(const JobState& job, const Seats& seats) {
    return satisfies(seats, wanted_sizes(job)) && !seats_any(seats, job.dismissed);
}

bool satisfies(const Seats& seats, const std::vector<SizeSet>& sizes) {
    for (size_t group = 0; group < sizes.size(); ++group) {
        if (!sizes[group].contains(count_in_group(seats, static_cast<int>(group)))) return false;
    }
    return true;
}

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
        const SizeSet allowed = allowed_sizes(spec, group, geometry);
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

void SizeRequest::announce(Context& context, const Packet& news) const {
    for (const Waiter& waiter : waiters) context.send(waiter.link, news);
}

void SizeRequest::answer_satisfied(Context& context) {
    std::erase_if(waiters, [&](const Waiter& waiter) {
        const bool satisfied =
            satisfies(context.job(job).seats, waiter.sizes) && !seats_any(context.job(job).seats, waiter.leavers);
        if (satisfied) context.finish(waiter.link, 0);
        return satisfied;
    });
}

void SizeRequest::dismiss_waiters(Context& context, const std::string& message) {
    for (const Waiter& waiter : std::exchange(waiters, {})) context.finish(waiter.link, 1, message);
}

void SizeRequest::fulfil(Context& context) {
    answer_satisfied(context);
    for (const Waiter& waiter : waiters) {
        context.finish(waiter.link, 1,
                       fmt::format("did not {}: a later request for {} took its place",
                                   describe_request(context.job(job), waiter.sizes),
                                   describe(context.job(job), wanted_sizes(context.job(job)))));
    }
    waiters.clear();
}

std::string SizeRequest::fail(Context& context, const std::string& cause) {
    std::string message =
        fmt::format("cannot {}: {}", describe_request(context.job(job), wanted_sizes(context.job(job))), cause);
    dismiss_waiters(context, message);
    // An earlier request may have moved the job out of its old sizes. It then stays where it is.
    for (size_t group = 0; group < before.size(); ++group) {
        const int size = context.job(job).group_size(static_cast<int>(group));
        if (size > 0 && !before[group].contains(size)) before[group] = SizeSet::exactly(size);
    }
    context.record(SizesWanted{job, before, "revert"});
    return message;
}

}  // namespace ductile::core
