// A handover on this node: each old process passes its data, as descriptors of shared memory, to its successor.

#include <csignal>
#include <utility>

#include "agent/job/local_job.hpp"
#include "base/error.hpp"

namespace ductile::agent {

void LocalJob::line_up_heirs(const Hold& hold) {
    std::map<MemberId, Member*> holders;  // By identity: who has the data so far.
    for (const Seats* world : {&hold.before, &hold.between, &hold.after}) {
        for (const Seat& seat : *world) {
            Member* member = find(seat.member);
            if (member == nullptr) continue;
            member->heir.reset();
            Member* holder = std::exchange(holders[seat.identity()], member);
            if (world == &hold.before) continue;
            if (holder != nullptr) {
                holder->heir = seat.member;
            } else {
                member->inheritance.emplace();
            }
            member->is_newcomer = false;
            member->link->send(*cross_);
        }
    }
}

void LocalJob::hear(Member& member, const link::HandOver& hand_over) {
    if (!member.heir) throw Error("it handed its data over, but has no successor");
    // Its last lines come before its successor's first.
    member.process->flush_output();
    Member* heir = find(*std::exchange(member.heir, std::nullopt));
    if (heir == nullptr) return;
    heir->inheritance = {hand_over, member.link->take_descriptors()};
    pass_inheritance(*heir);
}

void LocalJob::hear(Member& member, const link::TakeOver& /*take_over*/) {
    member.awaits_inheritance = true;
    pass_inheritance(member);
}

void LocalJob::pass_inheritance(Member& heir) {
    if (!heir.awaits_inheritance || !heir.inheritance) return;
    heir.awaits_inheritance = false;
    auto [hand_over, descriptors] = *std::exchange(heir.inheritance, std::nullopt);
    heir.link->send(hand_over, std::move(descriptors));
}

}  // namespace ductile::agent
