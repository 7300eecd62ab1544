#include "model/shape.hpp"

#include <gtest/gtest.h>

#include <string>

#include "base/error.hpp"
#include "model/job_spec.hpp"
#include "model/resource_map.hpp"

namespace ductile {
namespace {

SizeSet amounts(const char* text) { return SizeSet::parse(text); }

/// "SIZES x THREADS", or the error.
std::string resolved(const Shape& shape, const char* sizes = "1..", int tile = 1) {
    JobSpec spec{
        .groups = {{.name = "main", .command = {"program"}, .sizes = amounts(sizes)}}, .tile = tile, .shape = shape};
    try {
        resolve_shape(spec);
        const SizeSet once = spec.groups.front().sizes;
        const int threads = geometry_of(spec).threads;
        resolve_shape(spec);
        EXPECT_EQ(spec.groups.front().sizes, once);
        return once.to_string() + " x " + std::to_string(threads);
    } catch (const InputError& error) {
        const std::string text = error.what();
        return text.substr(text.starts_with("the job's shape") ? text.find(": ") + 2 : 0);
    }
}

TEST(Shape, GivesTheSizesAndThreads) {
    EXPECT_EQ(resolved({.cpus = amounts("8")}), "8 x 1");
    EXPECT_EQ(resolved({.cpus = amounts("8")}, "2"), "2 x 4");
    EXPECT_EQ(resolved({.cpus = amounts("4..9"), .threads = 2}), "2..4 x 2");
    EXPECT_EQ(resolved({.cpus_per_node = amounts("4"), .nodes = amounts("2..3")}), "8..12/4 x 1");
    EXPECT_EQ(resolved({.cpus_per_node = amounts("3..4"), .nodes = amounts("1..2")}), "3..4,6..8 x 1");
    EXPECT_EQ(resolved({.cpus_per_node = amounts("8"), .nodes = amounts("2"), .processes_per_node = amounts("2")}),
              "4 x 4");
    EXPECT_EQ(resolved({.threads = 2}, "1..5", 4), "2..4/2 x 2");
    EXPECT_EQ(resolved({.processes_per_node = amounts("1"), .candidate_hosts = {"a", "b"}}), "1..2 x 1");
}

TEST(Shape, ReportsAContradictionWithItsNumbers) {
    EXPECT_EQ(resolved({.cpus = amounts("10"), .cpus_per_node = amounts("4"), .nodes = amounts("2")}),
              "2 nodes with 4 CPUs each make 8 CPUs, not 10");
    EXPECT_EQ(resolved({.cpus = amounts("9"), .threads = 2}), "9 CPUs cannot be split into processes of 2 threads");
    EXPECT_EQ(resolved({.cpus = amounts("8"), .threads = 2}, "3"), "3 processes of 2 threads take 6 CPUs, not 8");
    EXPECT_EQ(resolved({.cpus_per_node = amounts("4"), .processes_per_node = amounts("3"), .threads = 2}),
              "3 processes of 2 threads per node take 6 CPUs, not 4");
    EXPECT_EQ(resolved({.cpus_per_node = amounts("6")}, "1..", 4), "6 CPUs per node cannot be made of tiles of 4");
    EXPECT_EQ(resolved({.nodes = amounts("4")}, "2"), "4 nodes hold 4.. processes, not 2");
    EXPECT_EQ(resolved({.nodes = amounts("3"), .candidate_hosts = {"a", "b"}}),
              "3 nodes cannot be found among 2 candidate hosts");
    EXPECT_EQ(resolved({.processes_per_node = amounts("4"), .memory_per_node = 3 << 20, .memory_per_process = 1 << 20}),
              "4 processes of 1.0 MiB each do not fit into 3.0 MiB per node");
}

TEST(Shape, TakesOnlyPlainNamesAsCandidates) {
    for (const char* name : {"", "a b", "a|b", "a\")", "-w", "a\nqueue", "$(x)"}) {
        EXPECT_TRUE(resolved({.candidate_hosts = {name}}).starts_with("the candidate host")) << name;
    }
}

TEST(Shape, ReadsMemory) {
    EXPECT_EQ(parse_memory("512M"), 512 << 20);
    EXPECT_EQ(parse_memory(" 1.5 gib"), int64_t{3} << 29);
    for (const char* text : {"", "4", "G", "-1G", "0M", "1e9G", "nanG", "4X", "99999P"}) {
        EXPECT_THROW(parse_memory(text), InputError) << text;
    }
}

TEST(ResourceMap, AddsUpTheNodesOfAHost) {
    const ResourceMap map = map_of("job", 3, {{0, 0, "b"}, {1, 0, "a"}, {2, 0, "b#2"}}, 2);
    ASSERT_EQ(map.hosts.size(), 2U);
    EXPECT_EQ(std::pair(map.hosts[0].name, map.hosts[0].cpus), std::pair(std::string("b"), 4));
    EXPECT_EQ(std::pair(map.hosts[1].name, map.hosts[1].cpus), std::pair(std::string("a"), 2));
}

TEST(ResourceMap, KnowsAHostWithAndWithoutItsDomain) {
    EXPECT_TRUE(is_same_host("Node1", "node1.example.org"));
    EXPECT_FALSE(is_same_host("node1", "node10"));
    EXPECT_FALSE(is_same_host("node1.example.com", "node1.example.org"));
    EXPECT_FALSE(is_same_host("10", "10.0.0.1"));
}

}  // namespace
}  // namespace ductile
