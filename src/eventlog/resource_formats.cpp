#include "eventlog/resource_formats.hpp"

#include <fmt/core.h>
#include <libxml/entities.h>

#include <memory>
#include <new>

#include "base/error.hpp"
#include "eventlog/record_json.hpp"

namespace ductile {
namespace {

constexpr int map_format_version = 1;

std::string escaped(const std::string& text) {
    const std::unique_ptr<xmlChar, xmlFreeFunc> result(
        xmlEncodeSpecialChars(nullptr, reinterpret_cast<const xmlChar*>(text.c_str())), xmlFree);
    if (!result) throw std::bad_alloc();
    return reinterpret_cast<const char*>(result.get());
}

/// One Resources element has one count of CPUs for all its hosts, so each host gets its own, under a root of ours.
/// Every node writes this at every resize, which is why no tree is built first.
std::string as_jsdl(const ResourceMap& map) {
    std::string text = fmt::format(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<ResourceMap xmlns=\"urn:ductile:resource-map:{}\" "
        "xmlns:jsdl=\"http://schemas.ggf.org/jsdl/2005/11/jsdl\" job=\"{}\" epoch=\"{}\">\n",
        map_format_version, escaped(map.job), map.epoch);
    for (const GrantedHost& host : map.hosts) {
        text.append("  <jsdl:Resources>\n    <jsdl:CandidateHosts><jsdl:HostName>")
            .append(escaped(host.name))
            .append("</jsdl:HostName></jsdl:CandidateHosts>\n    <jsdl:IndividualCPUCount><jsdl:Exact>")
            .append(std::to_string(host.cpus))
            .append("</jsdl:Exact></jsdl:IndividualCPUCount>\n");
        if (host.gpus > 0) text.append(fmt::format("    <GPUCount>{}</GPUCount>\n", host.gpus));
        text.append("  </jsdl:Resources>\n");
    }
    return text.append("</ResourceMap>\n");
}

std::string as_json(const ResourceMap& map) {
    int64_t cpus = 0;
    int64_t gpus = 0;
    for (const GrantedHost& host : map.hosts) {
        cpus += host.cpus;
        gpus += host.gpus;
    }
    std::string text = "{";
    json::Output out{text};
    json::write_field(out, "format", map_format_version);
    json::write_field(out, "job", map.job);
    json::write_field(out, "epoch", map.epoch);
    json::write_field(out, "cpus", cpus);
    // A job that does not count GPUs may well have some.
    if (gpus > 0) json::write_field(out, "gpus", gpus);
    text += R"("hosts":[)";
    for (const GrantedHost& host : map.hosts) {
        text += '{';
        json::write_field(out, "name", host.name);
        json::write_field(out, "cpus", host.cpus);
        if (gpus > 0) json::write_field(out, "gpus", host.gpus);
        json::close(out, '}');
        text += ',';
    }
    json::close(out, ']');
    return text += "}\n";
}

std::string as_lines(const ResourceMap& map, std::string_view separator) {
    std::string text;
    for (const GrantedHost& host : map.hosts) {
        text.append(host.name).append(separator).append(std::to_string(host.cpus)).append("\n");
    }
    return text;
}

}  // namespace

std::string format_map(const ResourceMap& map, MapFormat format) {
    if (format == MapFormat::jsdl) return as_jsdl(map);
    if (format == MapFormat::json) return as_json(map);
    return as_lines(map, format == MapFormat::hostfile ? " slots=" : ":");
}

ResourceMap parse_map(const std::string& text) {
    const json::Value value = json::Value::parse(text, nullptr, false);
    if (!value.is_object() || value.value("format", json::Value()) != map_format_version) {
        throw Error(fmt::format("it is no resource map of format {}", map_format_version));
    }
    ResourceMap map;
    json::decode(value, map);
    return map;
}

}  // namespace ductile
