#include "agent/snapshots/saving.hpp"

#include <unistd.h>

#include <algorithm>
#include <memory>
#include <tuple>

#include "agent/job/whereabouts.hpp"
#include "base/error.hpp"
#include "protocol/resize_messages.hpp"
#include "snapshot/piece.hpp"

namespace ductile::agent {

Saving::Saving(LocalJob& job, const HoldForSnapshot& hold)
    : job_(job), report_{.job = hold.job, .number = hold.number} {
    for (const SavedRank& rank : hold.ranks) unsaved_[rank.member] = rank;
    const auto round = link::Round::of_snapshot(hold.number);
    job_.send(Held{.job = hold.job, .round = round, .calls = job_.hold(round)});
}

void Saving::begin(const SaveSnapshot& save) {
    order_ = {.number = number(),
              .awaits_verdict = save.awaits_verdict,
              .savers = static_cast<int>(unsaved_.size()),
              .folder = save.folder};
    constexpr int polls_per_timeout = 4;
    polling_ = job_.node.loop.every(job_.spec.resize_timeout / polls_per_timeout, [this] { report_progress(); });

    report_.time = monotonic_now() - job_.clock_origin;
    auto in_use = job_.node.pieces->cache().snapshots_in_use(job_.id);
    told_ = job_.gate.commit(link::Round::of_snapshot(number())).cross;
    for (const MemberId id : told_) {
        RankLink& rank = *job_.members.at(id).link;
        report_.call = std::max(report_.call, rank.page().calls.load());
        rank.page().limit.store(link::Page::open);
        order_.keep.assign(in_use[id].begin(), in_use[id].end());
        rank.send(order_);
    }
}

void Saving::report_progress() {
    const ProcessTable table;
    uint64_t activity = 0;
    for (auto& [id, member] : job_.members) {
        if (unsaved_.contains(id)) activity += locate(member, table, false).activity;
    }
    if (std::exchange(activity_, activity) != activity || summing_) job_.send(NodeSaving{job_.id, number()});
}

void Saving::hear(Member& member, const link::Saved& saved) {
    std::vector<Descriptor> files = member.link->take_descriptors();
    auto entry = unsaved_.extract(member.seat.member);
    if (!entry) throw Error("it saved one snapshot twice");
    SavedRank& rank = entry.mapped();
    rank.constants = saved.constants;
    report_.ranks.push_back(rank);
    report_.input_position = std::max(report_.input_position, member.input_position);
    report_.pause = std::max(report_.pause, saved.pause);
    if (!saved.error.empty()) {
        fail(saved.error);
    } else if (files.size() != (saved.constants != 0 ? 2U : 1U)) {
        fail("the agent could not take the files of a piece; raise ulimit -n");
    } else {
        note_tracked(rank, saved);
        files_.emplace_back(PieceId{number(), rank.member, false}, std::move(files.front()));
        const PieceId constants{rank.constants, rank.member, true};
        if (const auto held = job_.node.pieces->cache().find(job_.id, constants)) {
            report_.bytes += held->bytes;
        } else if (rank.constants != 0) {
            files_.emplace_back(constants, std::move(files.back()));
        }
    }
    // Also a failure waits for all, so that no rank is still on its way to this snapshot when the next round begins.
    if (!unsaved_.empty()) return;
    report_.error.empty() ? shelve() : give_up();
}

// Where one rank found no memory, the copies of the others would leave none for the program. This cannot be a task,
// as it must be over before a rank saves again.
void Saving::give_up() {
    for (const auto& [id, file] : std::exchange(files_, {})) {
        if (id.snapshot == number()) std::ignore = ::ftruncate(file.get(), 0);
    }
    job_.send(report_);
}

void Saving::note_tracked(const SavedRank& rank, const link::Saved& saved) {
    const auto first = std::ranges::find(report_.tracked, rank.group, &TrackedByRank::group);
    if (first == report_.tracked.end()) return report_.tracked.push_back({rank.group, rank.rank, saved.tracked});
    fail(snapshot::disagreement(first->rank, first->tracked, rank.rank, saved.tracked));
}

void Saving::fail(const std::string& cause) {
    if (report_.error.empty()) report_.error = cause;
}

void Saving::shelve() {
    const auto files = std::make_shared<decltype(files_)>(std::move(files_));
    const auto work = [this, files](const std::atomic<bool>& /*is_cancelled*/) {
        HeldPieces pieces;
        for (auto& [id, file] : *files)
            pieces.push_back(std::make_shared<HeldPiece>(HeldPiece::measure(id, std::move(file))));
        return [this, pieces] {
            for (const auto& piece : pieces) report_.bytes += piece->bytes;
            job_.node.pieces->cache().add(job_.id, pieces);
            job_.send(report_);
        };
    };
    summing_.emplace(job_.node.loop, work, [this](const std::string& cause) {
        fail(cause);
        job_.send(report_);
    });
}

void Saving::end(bool suspends) {
    job_.carry_out(job_.gate.release(link::Round::of_snapshot(number())));
    if (!order_.awaits_verdict) return;
    for (const MemberId id : told_) {
        if (Member* member = job_.find(id))
            member->link->send(suspends ? Packet(link::Suspend{}) : Packet(link::Pass{}));
    }
}

}  // namespace ductile::agent
