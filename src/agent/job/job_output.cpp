#include "agent/job/job_output.hpp"

#include <algorithm>
#include <utility>

namespace ductile::agent {
namespace {

constexpr uint64_t max_unconfirmed_output = uint64_t{1} << 20;

}  // namespace

void JobOutput::send(const Member& member, bool is_error, std::string text) {
    last_sent_ = monotonic_now();
    set_unconfirmed(unconfirmed_ + text.size());
    job_.node.send(Output{
        .job = job_.id, .node = job_.node.name(), .rank = member.rank, .is_error = is_error, .text = std::move(text)});
}

void JobOutput::confirm(uint64_t bytes) { set_unconfirmed(unconfirmed_ - std::min(unconfirmed_, bytes)); }

bool JobOutput::is_paused() const { return unconfirmed_ > max_unconfirmed_output; }

void JobOutput::set_unconfirmed(uint64_t bytes) {
    const bool was_paused = is_paused();
    unconfirmed_ = bytes;
    if (was_paused == is_paused()) return;
    for (auto& [id, member] : job_.members) {
        if (member.process) member.process->pause_output(!was_paused);
    }
}

}  // namespace ductile::agent
