#include "model_agent.hpp"

#include <fmt/core.h>

#include "protocol/node_messages.hpp"
#include "protocol/stream_messages.hpp"
#include "protocol/tree_messages.hpp"

namespace ductile::million {
namespace {

constexpr JobId job = 1;
constexpr int fences_per_init = 2;
/// As in agent::StartQueue.
constexpr size_t starts_per_report = 32;

MemberReports all_reached(const MemberSet& members, Milestone milestone) {
    MemberReports reports{.job = job};
    for (const MemberId member : members) reports.reached.push_back({member, milestone});
    return reports;
}

MemberReports all_exited(const MemberSet& members, MemberReports reports = {.job = job}) {
    for (const MemberId member : members) reports.exited.push_back({.member = member, .mpi = MpiState::finalized});
    return reports;
}

}  // namespace

const SharedKnowledge::Start& SharedKnowledge::start(const Packet& order) {
    const auto [entry, is_new] = starts_.try_emplace(order.body());
    Start& start = entry->second;
    if (!is_new) return start;
    const StartMembers decoded = order.as<StartMembers>().value();
    start = {decoded.role, node_set_of(decoded.seats)};
    for (const Seat& seat : decoded.seats) start.members[seat.node_id].insert(seat.member);
    if (start.role != Role::trial) {
        for (const auto& [node, members] : start.members) members_[node] = members;
    }
    if (start.role == Role::founder) nodes_ = start.nodes;
    return start;
}

const SharedKnowledge::Change& SharedKnowledge::change(const Packet& hold) {
    const auto [entry, is_new] = changes_.try_emplace(hold.body());
    Change& change = entry->second;
    if (!is_new) return change;
    const Hold decoded = hold.as<Hold>().value();
    change = {link::Round::of_resize(decoded.round), decoded.epoch, nodes_, node_set_of(decoded.newcomers)};
    for (const NodeId node : nodes_) {
        if ((members_.at(node) & decoded.leavers).empty()) change.after.insert(node);
    }
    nodes_ = change.after;
    return change;
}

void ModelAgent::join(int slots) { say(AgentHello{.name = fmt::format("node{:05}", id_ + 1), .slots = slots}); }

void ModelAgent::say(const Packet& packet, const NodeSet& among) {
    work([&] { relay_.from_self(packet, among); });
}

void ModelAgent::receive(Party& from, const Packet& packet) {
    std::optional<Packet> own;
    const auto* child = &from == parent_ ? nullptr : dynamic_cast<const ModelAgent*>(&from);
    work([&] {
        own = child != nullptr ? relay_.from_child(static_cast<agent::Relay::Way>(child->id_), packet)
                               : relay_.from_parent(packet);
    });
    if (!own) return;
    const auto sideways = own->as<io::Sideways>();
    sideways ? take_place(sideways->packet.open()) : obey(*own);
}

void ModelAgent::take_place(const Packet& order) {
    work([&] {
        if (const auto move = order.as<MoveTo>()) {
            parent_ = &all_.at(static_cast<size_t>(move->parent.node));
            to_parent(io::Attach{.attempt = 1, .node = id_, .parent = move->parent.node});
        } else {
            relay_.pass_sideways({io::Sideways::coordinator, Packet(Port{id_, {"address"}})});
        }
    });
}

void ModelAgent::obey(const Packet& order) {
    if (order.is<AgentAccepted>()) return say(NodePrepared{});
    if (order.is<StartMembers>()) return start(knowledge_.start(order));
    if (order.is<FenceData>()) return go_on_entering();
    if (order.is<Commit>()) return cross();
    if (order.is<Hold>()) {
        change_ = &knowledge_.change(order);
        return hold();
    }
    if (change_ == nullptr || !change_->before.contains(id_)) return;
    if (order.is<Vet>()) say(Vetted{job, change_->round}, change_->before);
    if (!order.is<Limit>()) return;
    for (const link::Arrival extent : {link::Arrival::first, link::Arrival::node})
        say(Arrived{job, change_->round, extent}, change_->before);
}

void ModelAgent::start(const SharedKnowledge::Start& start) {
    const MemberSet& members = start.members.at(id_);
    MemberReports reports{.job = job};
    for (int core = 0; const MemberId member : members) {
        reports.started.push_back(
            {member, 100'000 + core, {std::to_string(core), fmt::format("package 0 core {}", core)}});
        if (reports.started.size() == starts_per_report) say(std::exchange(reports, {.job = job}));
        ++core;
    }
    if (!reports.started.empty()) say(reports);
    if (start.role == Role::trial) return enter(start.nodes, members);
    members_ = members;
    say(all_reached(members, start.role == Role::founder ? Milestone::entered_mpi : Milestone::ready));
    if (start.role == Role::founder) enter(start.nodes);
}

void ModelAgent::hold() {
    Held held{job, change_->round};
    if (!change_->before.contains(id_))
        held.rooms[id_] = {.node_bytes = int64_t{1} << 38, .node_limit = "the node's available memory"};
    say(held, change_->before | change_->after);
}

void ModelAgent::cross() {
    epoch_ = change_->epoch;
    if (change_->after.contains(id_)) return enter(change_->after);
    say(all_exited(members_, all_reached(members_, Milestone::left)));
}

void ModelAgent::enter(const NodeSet& nodes, MemberSet trial_members) {
    entry_ = {&nodes, std::move(trial_members)};
    go_on_entering();
}

void ModelAgent::go_on_entering() {
    const NodeSet& nodes = *entry_.nodes;
    const MemberSet& trial = entry_.trial_members;
    if (entry_.fences < fences_per_init) {
        const std::string world = trial.empty() ? std::to_string(epoch_) : "trial";
        const std::string tag = fmt::format("ductile-1-0123456789abcdef-{}/{}", world, ++entry_.fences);
        say(FenceData{job, tag, static_cast<int>(nodes.size())}, nodes);
    } else if (trial.empty()) {
        say(MemberReports{.job = job, .epoch = epoch_, .running = members_}, nodes);
    } else {
        say(all_reached(trial, Milestone::ready));
        say(all_exited(trial));
    }
}

}  // namespace ductile::million
