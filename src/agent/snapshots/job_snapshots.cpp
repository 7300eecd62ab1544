#include "agent/snapshots/job_snapshots.hpp"

#include <utility>

#include "agent/snapshots/restoring.hpp"
#include "agent/snapshots/saving.hpp"
#include "base/error.hpp"
#include "protocol/process_messages.hpp"
#include "protocol/resize_messages.hpp"

namespace ductile::agent {

JobSnapshots::JobSnapshots(Host host) : host_(std::move(host)) {}

JobSnapshots::~JobSnapshots() = default;

void JobSnapshots::handle(const RestoreSnapshot& restore) { restoring_ = std::make_unique<Restoring>(host_, restore); }

void JobSnapshots::handle(const HoldForSnapshot& hold) { saving_ = std::make_unique<Saving>(host_, hold); }

void JobSnapshots::handle(const SaveSnapshot& save) {
    if (!is_saving(save.number)) return;
    saving_->begin(save);
    for (const MemberId id : host_.gate.commit(link::Round::of_snapshot(save.number)).cross) {
        saving_->tell_to_save(host_.members.at(id));
    }
}

void JobSnapshots::handle(const EndSnapshot& end) {
    if (!is_saving(end.number)) return;
    for (const MemberId id : host_.gate.release(link::Round::of_snapshot(end.number)).pass) {
        host_.members.at(id).link->send(link::Pass{});
    }
    saving_->end(end.suspends);
    saving_.reset();
}

void JobSnapshots::warn_of_plain_program(const Member& member) {
    const JobSpec& spec = host_.spec;
    if (!spec.resume && !spec.snapshot_every && spec.snapshot_dir.empty()) return;
    if (!member.link || member.link->is_welcomed() || std::exchange(has_warned_, true)) return;
    const std::string loss = spec.resume ? "gets nothing from the snapshot in " + spec.resume->folder
                                         : "has no snapshots, and starts afresh after a fault";
    host_.node.send(MemberWarned{
        .job = host_.job, .topic = "plain snapshots", .text = "the program does not use libductile, so it " + loss});
}

bool JobSnapshots::is_saving(int number) const { return saving_ && saving_->number() == number; }

bool JobSnapshots::hear(Member& member, const Packet& packet) {
    if (const auto saved = packet.as<link::Saved>()) {
        if (is_saving(saved->number)) saving_->hear(member, *saved);
        member.link->take_descriptors();
    } else if (packet.is<link::RequestSnapshot>()) {
        host_.node.send(SnapshotRequested{host_.job});
    } else if (packet.is<link::FetchPieces>()) {
        if (!restoring_) throw Error("it asked for pieces, and there is no snapshot to restore");
        restoring_->ask(member.seat.member);
    } else {
        return false;
    }
    return true;
}

}  // namespace ductile::agent
