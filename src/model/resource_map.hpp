#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/seat.hpp"

namespace ductile {

struct GrantedHost {
    std::string name;
    int cpus = 0;
    int gpus = 0;
    DUCTILE_RECORD("granted_host", name, cpus, gpus)
};

/// What a job holds in one epoch.
struct ResourceMap {
    std::string job;
    int epoch = 0;
    std::vector<GrantedHost> hosts;  ///< Each once, in the order of their lowest ranks.
    DUCTILE_RECORD("resource_map", job, epoch, hosts)
};

/// A second agent on `host` is the node `host#2`.
std::string_view host_of(std::string_view node);
/// Ignores case, and a domain that only one of them has.
bool is_same_host(std::string_view one, std::string_view other);

ResourceMap map_of(const std::string& job, int epoch, const Seats& seats, int slots_per_seat);

}  // namespace ductile
