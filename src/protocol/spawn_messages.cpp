#include "protocol/spawn_messages.hpp"

#include <fmt/core.h>

#include <charconv>

#include "base/packet.hpp"

namespace ductile {
namespace {

constexpr std::string_view stem = "ductile-";

}  // namespace

std::string world_prefix(JobId job, const JobSpec& spec) {
    // FNV-1a, since std::hash may differ between the builds on two hosts.
    uint64_t hash = 0xcbf29ce484222325;
    const Packet encoded(spec);
    for (const char byte : encoded.body()) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    return fmt::format("{}{}-{:x}-", stem, job, hash);
}

// Agents name a world that is started whole after its first member.
std::string first_world(JobId job, const JobSpec& spec) { return world_prefix(job, spec) + "from@0"; }

JobId job_of_world(std::string_view name) {
    JobId job = 0;
    if (name.starts_with(stem)) std::from_chars(name.data() + stem.size(), name.data() + name.size(), job);
    return job;
}

}  // namespace ductile
