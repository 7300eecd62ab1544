#include <fmt/core.h>

#include <algorithm>

#include "agent/job/local_job.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace ductile::agent {
namespace {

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

void LocalJob::receive(Member& member, const Packet& packet) {
    using namespace link;
    const MemberId id = member.seat.member;
    const int group = member.seat.group;
    files_.catch_up();
    if (const auto fail = packet.as<Fail>()) {
        has_named_cause_ = has_named_cause_ || !member.is_newcomer;
        return member_failed(id, 1, "failed: " + fail->cause);
    }
    if (!member.link->is_welcomed() && !packet.is<Hello>()) throw Error("it sent \"" + packet.kind() + "\" first");

    const auto hear_it = [&](const auto& message) { hear(member, message); };
    if (packet.dispatch<Arrive, link::Vetted, Join, Running, Hello, Ready, Left, HandOver, TakeOver, RequestSize,
                        RequestTuning>(hear_it))
        return;
    if (snapshots_.hear(member, packet) || input_.hear(member, packet)) return;
    if (packet.is<Finished>()) return report(member, Milestone::finished);
    if (packet.is<Finalizing>()) return report(member, Milestone::finalizing);
    if (packet.is<Finalized>()) return report(member, Milestone::finalized);
    if (packet.is<Listen>()) return node_.send(GroupListens{.job = id_, .group = group});
    if (const auto bid = packet.as<Bid>()) {
        return node_.send(
            GroupBids{.job = id_, .group = group, .offer = bid->offer, .slots = bid->slots, .gain = bid->gain});
    }
    if (const auto removal = packet.as<RequestRemoval>()) {
        return node_.send(SizesRequested{.job = id_, .leavers = removal->members});
    }
    if (const auto reserve = packet.as<Reserve>()) {
        return node_.send(
            SlotsReserved{.job = id_, .member = id, .reservation = reserve->reservation, .slots = reserve->slots});
    }
    if (const auto warn = packet.as<Warn>()) {
        return node_.send(MemberWarned{.job = id_, .topic = warn->topic, .text = warn->text});
    }
    throw Error("it sent the unknown message \"" + packet.kind() + "\"; build it with this version of Ductile");
}

void LocalJob::hear(Member& member, const link::Hello& hello) {
    if (hello.version != link::protocol_version) {
        throw Error(
            fmt::format("its libductile speaks protocol {} and the agent {}; build it with this version of Ductile",
                        hello.version, link::protocol_version));
    }
    if (member.link->is_welcomed())
        throw Error("it ran a second program that uses libductile; a rank can run only one");
    const auto protocol = hello.protocol == link::LaunchProtocol::pmix ? pmi::Protocol::pmix : pmi::Protocol::pmi1;
    if (!restarts() && protocol_.value_or(protocol) != protocol) {
        throw Error(
            "its MPI has another launch protocol than the job; build all programs of a job with one MPI, and "
            "unset DUCTILE_PMI");
    }
    if (!restarts()) protocol_ = protocol;
    member.link->welcome(
        {.self = {.id = member.seat.identity(), .group = member.seat.group},
         .groups = group_names(spec_),
         .roster = member.entered_worlds.empty() ? link::Roster() : roster_of(member.entered_worlds.back()->seats()),
         .role = static_cast<link::Role>(member.role),
         .tuning = member.tuning,
         .hands_over = hands_over(),
         .strict = spec_.strict,
         .clock_origin = clock_origin_,
         // A rank may wait through the hold, the agreement and the crossing.
         .patience = 3 * spec_.resize_timeout + std::chrono::minutes(1),
         .first_epoch = member.role == Role::founder ? epoch_ : 0,
         .restores = snapshots_.restores(member),
         .paths = member.paths,
         // Sooner than the coordinator gives up, which could not name the pair.
         .path_timeout = std::min<Duration>(spec_.resize_timeout / 2, std::chrono::seconds(30))});
}

void LocalJob::hear(Member& member, const link::Join& /*join*/) {
    const MemberId id = member.seat.member;
    if (member.is_newcomer && !member.is_ready && member.entered_worlds.empty()) {
        member.next_worlds.push_back(make_world(fmt::format("rehearsal-{}", id), {member.seat}, 0));
    }
    if (member.next_worlds.empty()) throw Error("it asked for a world that it has no part in");
    World::Admission admission = admit(member, member.next_worlds.front());
    if (!member.is_newcomer) member.rank = member.next_worlds.back()->rank_of(id);
    member.next_worlds.pop_front();

    link::Enter enter{.environment = std::move(admission.variables)};
    // A rehearsal learns what the node has, which settings could hide.
    if (!member.is_newcomer) enter.tuning = member.tuning;
    std::vector<Descriptor> descriptors;
    enter.has_pmi_socket = static_cast<bool>(admission.pmi_socket);
    if (enter.has_pmi_socket) descriptors.push_back(std::move(admission.pmi_socket));
    member.link->page().limit.store(link::Page::open);
    member.link->send(enter, std::move(descriptors));
}

void LocalJob::hear(Member& member, const link::Ready& /*ready*/) {
    member.is_ready = true;
    if (member.role == Role::newcomer) member.retire_worlds(0);
    report(member, Milestone::ready);
}

void LocalJob::hear(Member& member, const link::Arrive& arrive) {
    carry_out(gate_.arrive(member.seat.member, arrive.call));
}

void LocalJob::hear(Member& member, const link::Vetted& vetted) {
    carry_out(gate_.vetted(member.seat.member, vetted.round, vetted.obstacle));
}

void LocalJob::hear(Member& member, const link::Running& running) {
    node_.send(
        MembersRunning{id_, epoch_, {{member.seat.member, running.agree, running.drain, running.renew, running.fill}}});
    member.running_epoch = epoch_;
    member.retire_worlds(1);
    member.rank == 0 ? count_steps(member) : member.input.reset();
}

void LocalJob::hear(Member& member, const link::Left& /*left*/) {
    member.has_left = true;
    report(member, Milestone::left);
    if (!hands_over()) member.retire_worlds(0);
    release_core(member.seat);
}

void LocalJob::hear(Member& member, const link::RequestSize& request) {
    link::Answer answer;
    try {
        check_group(request.group, spec_);
        for (const GroupWish& wish : parse_wishes(request.sizes)) check_group(wish.group, spec_);
        const std::string& group = request.group.empty() ? spec_.groups.at(member.seat.group).name : request.group;
        node_.send(SizesRequested{.job = id_, .group = group, .sizes = request.sizes});
    } catch (const Error& error) {
        answer.error = error.what();
    }
    member.link->send(answer);
}

void LocalJob::hear(Member& member, const link::RequestTuning& request) {
    TuningRequested requested{.job = id_};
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
        node_.send(requested);
    } catch (const InputError& error) {
        answer.error = error.what();
    }
    member.link->send(answer);
}

void LocalJob::handle(const News& news) {
    static_assert(
        std::ranges::equal(enum_names(NewsKind{}), enum_names(link::EventKind{}), std::equal_to<std::string_view>()));
    Member* member = find(news.member);
    if (member == nullptr) return;
    member->link->send_event({.kind = static_cast<link::EventKind>(news.kind),
                              .id = news.id,
                              .slots = news.slots,
                              .deadline = news.time_left > Duration::zero() ? monotonic_now() + news.time_left : Time(),
                              .text = news.text});
}

void LocalJob::report(const Member& member, Milestone milestone) {
    node_.send(MemberReached{.job = id_, .member = member.seat.member, .milestone = milestone});
}

}  // namespace ductile::agent
