#include <utility>

#include "agent/job/modes/epoch_mode.hpp"
#include "base/error.hpp"

namespace ductile::agent {
namespace {

void pass_inheritance(Member& heir) {
    if (!heir.awaits_inheritance || !heir.inheritance) return;
    heir.awaits_inheritance = false;
    auto [hand_over, descriptors] = *std::exchange(heir.inheritance, std::nullopt);
    heir.link->send(hand_over, std::move(descriptors));
}

/// `--mode handover`: each old process passes its data, as descriptors of shared memory, to its successor.
class HandoverMode final : public EpochMode {
public:
    using EpochMode::EpochMode;

    bool hear(Member& member, const Packet& packet) override {
        if (const auto hand_over = packet.as<link::HandOver>()) {
            bequeath(member, *hand_over);
        } else if (packet.is<link::TakeOver>()) {
            member.awaits_inheritance = true;
            pass_inheritance(member);
        } else {
            return false;
        }
        return true;
    }

private:
    /// Successors have been started in their worlds already.
    Worlds prepare(const PlannedResize& /*resize*/) override { return {}; }

    void wake(const PlannedResize& resize, const Worlds& /*worlds*/, const Packet& cross) override {
        std::map<MemberId, Member*> holders;  // By identity: who has the data so far.
        for (const Seats* world : {resize.before.get(), resize.between.get(), resize.after.get()}) {
            for (const Seat& seat : *world) {
                Member* member = job_.find(seat.member);
                if (member == nullptr) continue;
                member->heir.reset();
                Member* holder = std::exchange(holders[seat.identity()], member);
                if (world == resize.before.get()) continue;
                if (holder != nullptr) {
                    holder->heir = seat.member;
                } else {
                    member->inheritance.emplace();
                }
                member->is_newcomer = false;
                member->link->send(cross);
            }
        }
    }

    void bequeath(Member& member, const link::HandOver& hand_over) {
        if (!member.heir) throw Error("it handed its data over, but has no successor");
        // Its last lines come before its successor's first.
        member.process->flush_output();
        Member* heir = job_.find(*std::exchange(member.heir, std::nullopt));
        if (heir == nullptr) return;
        heir->inheritance = {hand_over, member.link->take_descriptors()};
        pass_inheritance(*heir);
    }
};

}  // namespace

std::unique_ptr<ResizeMode> make_handover_mode(LocalJob& job) { return std::make_unique<HandoverMode>(job); }

}  // namespace ductile::agent
