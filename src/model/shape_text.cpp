#include "model/shape_text.hpp"

#include <fmt/core.h>

#include <vector>

#include "base/memory.hpp"
#include "base/text.hpp"

namespace ductile {

std::string describe_shape(const Shape& shape, int tile) {
    constexpr size_t hosts_shown = 8;
    std::vector<std::string> parts;
    const auto add = [&parts](const SizeSet& sizes, const char* one, const char* many, const char* where) {
        if (sizes.empty()) return;
        parts.push_back(fmt::format("{} {}{}", sizes.to_string(), sizes.max() == 1 ? one : many, where));
    };
    add(shape.cpus, "CPU", "CPUs", "");
    add(shape.nodes, "node", "nodes", "");
    add(shape.cpus_per_node, "CPU", "CPUs", " per node");
    add(shape.processes_per_node, "process", "processes", " per node");
    if (shape.threads > 1) parts.push_back(fmt::format("{} threads per process", shape.threads));
    if (tile > 1) parts.push_back(fmt::format("tiles of {}", tile));
    if (shape.memory_per_node > 0) parts.push_back(format_bytes(shape.memory_per_node) + " per node");
    if (shape.memory_per_process > 0) parts.push_back(format_bytes(shape.memory_per_process) + " per process");
    if (shape.exclusive) parts.emplace_back("exclusive use");
    if (shape.candidate_hosts.size() > hosts_shown) {
        parts.push_back(fmt::format("only {} candidate hosts", shape.candidate_hosts.size()));
    } else if (!shape.candidate_hosts.empty()) {
        parts.push_back("only " + join(shape.candidate_hosts, " or "));
    }
    return join(parts, ", ");
}

}  // namespace ductile
