#include "model/resource_map.hpp"

#include <algorithm>
#include <cctype>
#include <set>
#include <unordered_map>

namespace ductile {

std::string_view host_of(std::string_view node) { return node.substr(0, node.rfind('#')); }

bool is_same_host(std::string_view one, std::string_view other) {
    if (one.size() > other.size()) std::swap(one, other);
    const bool is_address = other.find_first_not_of("0123456789.") == std::string_view::npos;
    if (!is_address && one.find('.') == std::string_view::npos) other = other.substr(0, other.find('.'));
    return std::ranges::equal(one, other,
                              [](unsigned char a, unsigned char b) { return std::tolower(a) == std::tolower(b); });
}

ResourceMap map_of(const std::string& job, int epoch, const Seats& seats, int slots_per_seat) {
    ResourceMap map{job, epoch};
    std::unordered_map<std::string_view, size_t> places;
    std::set<std::pair<std::string_view, int>> gpus;
    for (const std::span<const Seat> neighbours : stretches_of(seats)) {
        const auto [place, is_new] = places.try_emplace(host_of(neighbours.front().node), map.hosts.size());
        if (is_new) map.hosts.push_back({std::string(place->first)});
        GrantedHost& host = map.hosts[place->second];
        host.cpus += slots_per_seat * static_cast<int>(neighbours.size());
        for (const Seat& seat : neighbours) {
            for (const int gpu : seat.gpus) host.gpus += gpus.emplace(seat.node, gpu).second ? 1 : 0;
        }
    }
    return map;
}

}  // namespace ductile
