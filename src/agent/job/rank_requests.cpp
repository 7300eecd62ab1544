#include "agent/job/rank_requests.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <utility>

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

}  // namespace

void RankRequests::receive(Member& member, const Packet& packet) {
    using namespace link;
    const MemberId id = member.seat.member;
    const int group = member.seat.group;
    job_.files.catch_up();
    if (const auto fail = packet.as<Fail>()) {
        has_named_cause_ = has_named_cause_ || !member.is_newcomer;
        return job_.fail(id, 1, "failed: " + fail->cause);
    }
    if (!member.link->is_welcomed() && !packet.is<Hello>()) throw Error("it sent \"" + packet.kind() + "\" first");

    const auto hear_it = [&](const auto& message) { hear(member, message); };
    if (mode_.hear(member, packet)) return;
    if (packet.dispatch<Arrive, link::Vetted, Running, Hello, Ready, Left, RequestSize, RequestTuning>(hear_it)) return;
    if (job_.snapshots.hear(member, packet) || job_.input.hear(member, packet)) return;
    if (packet.is<Finished>()) return job_.report(member, Milestone::finished);
    if (packet.is<Finalizing>()) return job_.report(member, Milestone::finalizing);
    if (packet.is<Finalized>()) return job_.report(member, Milestone::finalized);
    if (packet.is<Listen>()) return job_.node.send(GroupListens{.job = job_.id, .group = group});
    if (const auto bid = packet.as<Bid>()) {
        return job_.node.send(
            GroupBids{.job = job_.id, .group = group, .offer = bid->offer, .slots = bid->slots, .gain = bid->gain});
    }
    if (const auto removal = packet.as<RequestRemoval>()) {
        return job_.node.send(SizesRequested{.job = job_.id, .leavers = removal->members});
    }
    if (const auto reserve = packet.as<Reserve>()) {
        return job_.node.send(
            SlotsReserved{.job = job_.id, .member = id, .reservation = reserve->reservation, .slots = reserve->slots});
    }
    if (const auto warn = packet.as<Warn>()) {
        return job_.node.send(MemberWarned{.job = job_.id, .topic = warn->topic, .text = warn->text});
    }
    throw Error("it sent the unknown message \"" + packet.kind() + "\"; build it with this version of Ductile");
}

void RankRequests::hear(Member& member, const link::Hello& hello) {
    if (hello.version != link::protocol_version) {
        throw Error(
            fmt::format("its libductile speaks protocol {} and the agent {}; build it with this version of Ductile",
                        hello.version, link::protocol_version));
    }
    if (member.link->is_welcomed())
        throw Error("it ran a second program that uses libductile; a rank can run only one");
    mode_.greet(hello.protocol == link::LaunchProtocol::pmix ? pmi::Protocol::pmix : pmi::Protocol::pmi1);
    member.link->welcome(
        {.self = {.id = member.seat.identity(), .group = member.seat.group},
         .groups = group_names(job_.spec),
         .roster = member.entered_worlds.empty() ? link::Roster() : roster_of(member.entered_worlds.back()->seats()),
         .role = static_cast<link::Role>(member.role),
         .tuning = member.tuning,
         .hands_over = job_.spec.mode == Mode::handover,
         .strict = job_.spec.strict,
         .clock_origin = job_.clock_origin,
         // A rank may wait through the hold, the agreement and the crossing.
         .patience = 3 * job_.spec.resize_timeout + std::chrono::minutes(1),
         .first_epoch = member.role == Role::founder ? job_.epoch : 0,
         .restores = job_.snapshots.restores(member),
         .paths = member.paths,
         // Sooner than the coordinator gives up, which could not name the pair.
         .path_timeout = std::min<Duration>(job_.spec.resize_timeout / 2, std::chrono::seconds(30)),
         .input_inode = member.input ? member.input->inode() : 0});
}

void RankRequests::hear(Member& member, const link::Ready& /*ready*/) {
    member.is_ready = true;
    if (member.role == Role::newcomer) member.retire_worlds(0);
    job_.report(member, Milestone::ready);
}

void RankRequests::hear(Member& member, const link::Arrive& arrive) {
    job_.carry_out(job_.gate.arrive(member.seat.member, arrive.call));
}

void RankRequests::hear(Member& member, const link::Vetted& vetted) {
    job_.carry_out(job_.gate.vetted(member.seat.member, vetted.round, vetted.obstacle));
}

void RankRequests::hear(Member& member, const link::Running& running) {
    job_.node.send(MembersRunning{
        job_.id, job_.epoch, {{member.seat.member, running.agree, running.drain, running.renew, running.fill}}});
    member.running_epoch = job_.epoch;
    member.retire_worlds(1);
    member.rank == 0 ? count_steps(member) : member.input.reset();
}

void RankRequests::hear(Member& member, const link::Left& /*left*/) {
    member.has_left = true;
    job_.report(member, Milestone::left);
    launcher_.release_core(member.seat);
}

void RankRequests::hear(Member& member, const link::RequestSize& request) {
    link::Answer answer;
    try {
        check_group(request.group, job_.spec);
        for (const GroupWish& wish : parse_wishes(request.sizes)) check_group(wish.group, job_.spec);
        const std::string& group = request.group.empty() ? job_.spec.groups.at(member.seat.group).name : request.group;
        job_.node.send(SizesRequested{.job = job_.id, .group = group, .sizes = request.sizes});
    } catch (const Error& error) {
        answer.error = error.what();
    }
    member.link->send(answer);
}

void RankRequests::hear(Member& member, const link::RequestTuning& request) {
    TuningRequested requested{.job = job_.id};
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
        job_.node.send(requested);
    } catch (const InputError& error) {
        answer.error = error.what();
    }
    member.link->send(answer);
}

void RankRequests::count_steps(const Member& member) {
    step_counting_ = job_.node.loop().every(step_interval, [this, id = member.seat.member, epoch = job_.epoch,
                                                            since = monotonic_now(), reported = uint64_t{0}]() mutable {
        const Member* first = job_.find(id);
        if (first == nullptr || mode_.is_holding() || job_.is_closing || job_.epoch != epoch) return;
        const uint64_t calls = first->link->page().calls.load();
        if (calls == std::exchange(reported, calls)) return;
        job_.node.send(
            StepsCounted{.job = job_.id, .epoch = job_.epoch, .calls = calls, .elapsed = monotonic_now() - since});
    });
}

}  // namespace ductile::agent
