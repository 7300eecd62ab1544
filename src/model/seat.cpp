#include "model/seat.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace ductile {
namespace {

/// New memory costs several times the copy into it, unless it comes in huge pages. Where there are none, so be it.
Seats with_room_for(size_t count) {
    constexpr size_t huge_page_bytes = size_t{2} << 20;
    Seats seats;
    seats.reserve(count);
    void* start = seats.data();
    size_t bytes = count * sizeof(Seat);
    if (std::align(huge_page_bytes, huge_page_bytes, start, bytes) != nullptr)
        ::madvise(start, bytes / huge_page_bytes * huge_page_bytes, MADV_HUGEPAGE);
    return seats;
}

}  // namespace

Seats seats_after(const Seats& seats, const Seats& newcomers, const std::vector<MemberId>& leavers) {
    const MemberSet leaving = to_set(leavers);
    const MemberId lowest = leaving.empty() ? INT32_MAX : *leaving.begin();
    Seats after = with_room_for(seats.size() + newcomers.size());
    for (const Seat& seat : seats) {
        if (seat.member < lowest || !leaving.contains(seat.member)) after.push_back(seat);
    }
    const auto first_new = after.insert(after.end(), newcomers.begin(), newcomers.end());
    const auto by_group = [](const Seat& a, const Seat& b) { return a.group < b.group; };
    if (!std::is_sorted(first_new, after.end(), by_group)) std::stable_sort(first_new, after.end(), by_group);
    if (!newcomers.empty())
        std::inplace_merge(std::upper_bound(after.begin(), first_new, *first_new, by_group), first_new, after.end(),
                           by_group);
    return after;
}

std::vector<std::span<const Seat>> stretches_of(std::span<const Seat> seats) {
    std::vector<std::span<const Seat>> stretches;
    for (auto first = seats.begin(), end = first; first != seats.end(); first = end) {
        // Logs of earlier releases have no ids.
        while (end != seats.end() && end->node_id == first->node_id && end->node == first->node) ++end;
        stretches.emplace_back(first, end);
    }
    return stretches;
}

std::span<const Seat> seats_of_group(const Seats& seats, int group) {
    return {std::ranges::lower_bound(seats, group, {}, &Seat::group),
            std::ranges::upper_bound(seats, group, {}, &Seat::group)};
}

std::vector<int> sizes_of_groups(const Seats& seats, size_t groups) {
    std::vector<int> sizes(groups);
    for (size_t group = 0; group < groups; ++group) sizes[group] = count_in_group(seats, static_cast<int>(group));
    return sizes;
}

int count_in_group(const Seats& seats, int group) { return static_cast<int>(seats_of_group(seats, group).size()); }

NodeSet node_set_of(const Seats& seats) {
    NodeSet nodes;
    for (const Seat& seat : seats) nodes.insert(seat.node_id);
    return nodes;
}

MemberSet members_of(const Seats& seats) {
    MemberSet members;
    for (const Seat& seat : seats) members.insert(seat.member);
    return members;
}

MemberSet to_set(std::vector<MemberId> members) {
    std::ranges::sort(members);
    MemberSet set;
    for (const MemberId member : members) set.insert(member);
    return set;
}

uint64_t digest_of(const Seats& seats) {
    uint64_t digest = 0;
    for (const Seat& seat : seats) {
        for (const int number : {seat.member, seat.group, seat.node_id})
            digest = digest * 1'000'003 + static_cast<uint64_t>(number) + 1;
    }
    return digest;
}

}  // namespace ductile
