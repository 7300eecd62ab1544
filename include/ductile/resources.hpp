// The job's resource map. Programs include <ductile/ductile.hpp>; one without MPI may include this header alone.
#ifndef DUCTILE_RESOURCES_HPP
#define DUCTILE_RESOURCES_HPP

#include <ductile/resources.h>

#include <cstddef>
#include <ductile/common.hpp>
#include <vector>

namespace ductile {

/// As ductile_resource_map. It needs no Job.
inline std::vector<ductile_host> resource_map() {
    std::vector<ductile_host> hosts;
    for (;;) {
        const int capacity = static_cast<int>(hosts.size());
        const int count = detail::checked(ductile_resource_map(hosts.data(), capacity));
        hosts.resize(static_cast<std::size_t>(count));
        if (count <= capacity) return hosts;
    }
}

}  // namespace ductile

#endif
