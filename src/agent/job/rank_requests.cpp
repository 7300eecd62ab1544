
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "agent/background_task.hpp"
#include "agent/job/local_job.hpp"
#include "agent/job/modes/resize_mode.hpp"
#include "agent/snapshots/restoring.hpp"
#include "agent/snapshots/saving.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "protocol/program_messages.hpp"

namespace ductile::agent {
namespace {

constexpr Duration step_interval = std::chrono::milliseconds(250);

std::vector<std::string> group_names(const JobSpec& spec) {
    std::vector<std::string> names;
    names.reserve(spec.groups.size());
    for (const GroupSpec& group : spec.groups) names.push_back(group.name);
    return names;
}

void check_group(const std::string& name, const JobSpec& spec) {
    const std::vector<std::string> names = group_names(spec);
    if (name.empty() || std::ranges::find(names, name) != names.end()) return;
    throw Error(fmt::format("job {} has no group \"{}\"; it has {}", spec.name, name, join(names, ", ")));
}

void count_steps(LocalJob& job, const Member& member) {
    job.step_counting = job.node.loop.every(step_interval, [&job, id = member.seat.member, epoch = job.epoch,
                                                            since = monotonic_now(), reported = uint64_t{0}]() mutable {
        const Member* first = job.find(id);
        if (first == nullptr || job.mode->is_holding() || job.is_closing || job.epoch != epoch) return;
        const uint64_t calls = first->link->page().calls.load();
        if (calls == std::exchange(reported, calls)) return;
        job.send(StepsCounted{.job = job.id, .epoch = job.epoch, .calls = calls, .elapsed = monotonic_now() - since});
    });
}

void hear(LocalJob& job, Member& member, const link::Hello& hello) {
    if (hello.version != link::protocol_version) {
        throw Error(
            fmt::format("its libductile speaks protocol {} and the agent {}; build it with this version of Ductile",
                        hello.version, link::protocol_version));
    }
    if (member.link->is_welcomed())
        throw Error("it ran a second program that uses libductile; a rank can run only one");
    job.mode->greet(hello.protocol == link::LaunchProtocol::pmix ? pmi::Protocol::pmix : pmi::Protocol::pmi1);
    member.link->welcome(
        {.self = {.id = member.seat.identity(), .group = member.seat.group},
         .groups = group_names(job.spec),
         .roster = member.entered_worlds.empty() ? link::Roster() : roster_of(member.entered_worlds.back()->seats()),
         .role = member.role,
         .tuning = member.tuning,
         .hands_over = job.spec.mode == Mode::handover,
         .strict = job.spec.strict,
         .clock_origin = job.clock_origin,
         // A rank may wait through the hold, the agreement and the crossing.
         .patience = 3 * job.spec.resize_timeout + std::chrono::minutes(1),
         .first_epoch = member.role == Role::founder ? job.epoch : 0,
         .restores = job.restores(member),
         .paths = member.paths,
         // Sooner than the coordinator gives up, which could not name the pair.
         .path_timeout = std::min<Duration>(job.spec.resize_timeout / 2, std::chrono::seconds(30)),
         .input_inode = member.input ? member.input->inode() : 0});
}

void hear(LocalJob& job, Member& member, const link::Ready& /*ready*/) {
    if (member.role == Role::newcomer) member.retire_worlds(0);
    job.reporter.reached(member, Milestone::ready);
}

void hear(LocalJob& job, Member& member, const link::Running& running) {
    job.reporter.running(member, {running.agree, running.drain, running.renew, running.fill});
    member.retire_worlds(1);
    member.rank == 0 ? count_steps(job, member) : member.input.reset();
}

void hear(LocalJob& job, Member& member, const link::Left& /*left*/) {
    member.has_left = true;
    job.reporter.reached(member, Milestone::left);
    job.node.release_cpus(job.id, member.seat);
}

void hear(LocalJob& job, Member& member, const link::RequestSize& request) {
    link::Answer answer;
    try {
        check_group(request.group, job.spec);
        for (const GroupWish& wish : parse_wishes(request.sizes)) check_group(wish.group, job.spec);
        const std::string& group = request.group.empty() ? job.spec.groups.at(member.seat.group).name : request.group;
        job.send(SizesRequested{.job = job.id, .group = group, .sizes = request.sizes});
    } catch (const Error& error) {
        answer.error = error.what();
    }
    member.link->send(answer);
}

void hear(LocalJob& job, Member& member, const link::RequestTuning& request) {
    TuningRequested requested{.job = job.id};
    for (const std::string_view word : split_words(request.settings)) {
        if (word == "--auto") {
            requested.automatic = true;
        } else {
            requested.settings.emplace_back(word);
        }
    }
    link::Answer answer;
    try {
        parse_tuning(requested.settings, requested.automatic);
        job.send(requested);
    } catch (const InputError& error) {
        answer.error = error.what();
    }
    member.link->send(answer);
}

void hear(LocalJob& job, Member& member, const link::Saved& saved) {
    if (job.saving && job.saving->number() == saved.number) job.saving->hear(member, saved);
    // Files that come too late are likely to be on a disk that stalls.
    std::vector<Descriptor> late = member.link->take_descriptors();
    close_off_the_loop(late);
}

void hear(LocalJob& job, Member& member, const link::FetchPieces& /*fetch*/) {
    if (!job.restoring) throw Error("it asked for pieces, and there is no snapshot to restore");
    job.restoring->ask(member.seat.member);
}

}  // namespace

void hear_rank(LocalJob& job, Member& member, const Packet& packet) {
    using namespace link;
    const MemberId id = member.seat.member;
    const int group = member.seat.group;
    job.files.catch_up();
    if (const auto fail = packet.as<Fail>()) {
        job.has_named_cause = job.has_named_cause || !member.is_newcomer;
        return job.fail(id, 1, "failed: " + fail->cause);
    }
    if (!member.link->is_welcomed() && !packet.is<Hello>()) throw Error("it sent \"" + packet.kind() + "\" first");
    if (job.mode->hear(member, packet) || job.streams.hear(member, packet) || job.couplings.hear(member, packet))
        return;
    const auto hear_it = [&](const auto& message) { hear(job, member, message); };
    if (packet.dispatch<Running, Hello, Ready, Left, RequestSize, RequestTuning, Saved, FetchPieces>(hear_it)) return;

    if (const auto arrive = packet.as<Arrive>()) return job.carry_out(job.gate.arrive(id, arrive->call));
    if (const auto done = packet.as<link::Vetted>())
        return job.carry_out(job.gate.vetted(id, done->round, done->obstacle));
    if (packet.is<Finished>()) return job.reporter.reached(member, Milestone::finished);
    if (packet.is<Finalizing>()) return job.reporter.reached(member, Milestone::finalizing);
    if (packet.is<Finalized>()) return job.reporter.reached(member, Milestone::finalized);
    if (packet.is<Listen>()) return job.send(GroupListens{job.id, group});
    if (packet.is<RequestSnapshot>()) return job.send(SnapshotRequested{job.id});
    if (const auto bid = packet.as<Bid>()) return job.send(GroupBids{job.id, group, bid->offer, bid->slots, bid->gain});
    if (const auto removal = packet.as<RequestRemoval>())
        return job.send(SizesRequested{.job = job.id, .leavers = removal->members});
    if (const auto wish = packet.as<Reserve>())
        return job.send(SlotsReserved{job.id, id, wish->reservation, wish->slots});
    if (const auto warn = packet.as<Warn>()) return job.warn(warn->topic, warn->text);
    throw Error("it sent the unknown message \"" + packet.kind() + "\"; build it with this version of Ductile");
}

}  // namespace ductile::agent
