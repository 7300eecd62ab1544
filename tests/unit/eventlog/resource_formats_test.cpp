#include "eventlog/resource_formats.hpp"

#include <gtest/gtest.h>

#include "base/error.hpp"

namespace ductile {
namespace {

ResourceMap two_hosts() { return {"heat", 2, {{"node1", 40}, {"a<&b", 8}}}; }

TEST(ResourceFormats, JsdlHasOneResourcesElementForEachHost) {
    EXPECT_EQ(format_map(two_hosts(), MapFormat::jsdl), R"(<?xml version="1.0" encoding="UTF-8"?>
<ResourceMap xmlns="urn:ductile:resource-map:1" xmlns:jsdl="http://schemas.ggf.org/jsdl/2005/11/jsdl" job="heat" epoch="2">
  <jsdl:Resources>
    <jsdl:CandidateHosts><jsdl:HostName>node1</jsdl:HostName></jsdl:CandidateHosts>
    <jsdl:IndividualCPUCount><jsdl:Exact>40</jsdl:Exact></jsdl:IndividualCPUCount>
  </jsdl:Resources>
  <jsdl:Resources>
    <jsdl:CandidateHosts><jsdl:HostName>a&lt;&amp;b</jsdl:HostName></jsdl:CandidateHosts>
    <jsdl:IndividualCPUCount><jsdl:Exact>8</jsdl:Exact></jsdl:IndividualCPUCount>
  </jsdl:Resources>
</ResourceMap>
)");
}

TEST(ResourceFormats, JsonReadsBackAndGivesTheHostFiles) {
    const ResourceMap map = parse_map(format_map(two_hosts(), MapFormat::json));
    EXPECT_EQ(format_map(map, MapFormat::jsdl), format_map(two_hosts(), MapFormat::jsdl));
    EXPECT_EQ(format_map(map, MapFormat::hostfile), "node1 slots=40\na<&b slots=8\n");
    EXPECT_EQ(format_map(map, MapFormat::machinefile), "node1:40\na<&b:8\n");
    for (const char* text : {"", "[]", "{}", R"({"format":2})", R"({"format":1,"hosts":7})"}) {
        EXPECT_THROW(parse_map(text), Error) << text;
    }
}

}  // namespace
}  // namespace ductile
