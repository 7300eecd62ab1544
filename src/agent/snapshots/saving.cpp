#include "agent/snapshots/saving.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <tuple>

#include "agent/job/whereabouts.hpp"
#include "agent/snapshots/room.hpp"
#include "base/error.hpp"
#include "protocol/resize_messages.hpp"
#include "snapshot/piece.hpp"

namespace ductile::agent {
namespace {

/// The page is the rank's to write, and a wild pointer may have written there too.
int64_t announced(const std::atomic<int64_t>& bytes) { return std::clamp<int64_t>(bytes, 0, int64_t{1} << 46); }

snapshot::Demand demand_of_ranks(LocalJob& job, const std::string& shared_folder) {
    int64_t bytes = 0;
    int ranks = 0;
    for (auto& [id, member] : job.members) {
        if (!member.link || member.is_newcomer || member.has_left) continue;
        bytes += announced(member.link->page().data_bytes);
        ++ranks;
    }
    return demand_for(bytes, ranks, {job.spec.snapshot_scratch, shared_folder});
}

}  // namespace

void Saving::prepare() {
    std::vector<std::pair<MemberId, int64_t>> lacks;
    for (auto& [id, member] : job_.members) {
        if (!member.link || member.is_newcomer || member.has_left) continue;
        const int64_t bytes = announced(member.link->page().lacking_bytes);
        if (bytes >= snapshot::Demand::negligible_bytes) lacks.emplace_back(id, bytes);
    }
    if (lacks.empty() || !demand_of_ranks(job_, "").is_ample()) return job_.send(SnapshotPrepared{job_.id, number()});
    for (const auto& lack : lacks) {
        const auto work = [this, lack, pid = job_.members.at(lack.first).process->pid()](const auto& is_cancelled) {
            const auto file = std::make_shared<Descriptor>(prepare_memory_file(lack.second, pid, is_cancelled));
            return [this, lack, file] { prepared(lack.first, std::move(*file)); };
        };
        preparing_.try_emplace(lack.first, job_.node.loop, work,
                               [this, lack](const std::string& /*cause*/) { prepared(lack.first, {}); });
    }
}

void Saving::prepared(MemberId member, Descriptor file) {
    if (file) prepared_[member] = std::move(file);
    preparing_.erase(member);
    if (preparing_.empty()) job_.send(SnapshotPrepared{job_.id, number()});
}

void Saving::hold(const HoldForSnapshot& hold) {
    preparing_.clear();
    for (const SavedRank& rank : hold.ranks) unsaved_[rank.member] = rank;
    const auto round = link::Round::of_snapshot(hold.number);
    job_.send(Held{.job = hold.job, .round = round, .calls = job_.hold(round)}, job_.nodes);
}

void Saving::begin(const SaveSnapshot& save) {
    const snapshot::Demand demand = demand_of_ranks(job_, save.folder);
    order_ = {.number = number(),
              .awaits_verdict = save.awaits_verdict,
              .node_bytes = demand.bytes,
              .savers = demand.writers,
              .free_bytes = demand.free.bytes,
              .limit = demand.free.limit,
              .folders = demand.folders};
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
        std::vector<Descriptor> files;
        if (auto file = prepared_.extract(id)) files.push_back(std::move(file.mapped()));
        rank.send(order_, std::move(files));
    }
}

void Saving::report_progress() {
    const ProcessTable table;
    uint64_t activity = *parts_summed_;
    for (auto& [id, member] : job_.members) {
        if (unsaved_.contains(id)) activity += locate(member, table, false).activity;
    }
    if (std::exchange(activity_, activity) != activity) job_.send(NodeSaving{job_.id, number()});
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
        if (!saved.folder.empty() && !order_.awaits_verdict) {
            job_.warn(
                "spilling",
                fmt::format("memory is short on {}, so snapshots are kept in {}, and the job pauses for that disk",
                            job_.node.name, saved.folder));
        }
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

// Where one rank found no memory, the copies of the others would leave none for the program. To cut them cannot be a
// task, as it must be over before a rank saves again.
void Saving::give_up() {
    for (const auto& [id, file] : files_) {
        const bool is_in_memory = ::fcntl(file.get(), F_GET_SEALS) >= 0;
        if (id.snapshot == number() && is_in_memory) std::ignore = ::ftruncate(file.get(), 0);
    }
    close_off_the_loop(files_);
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
    const auto work = [this, files, parts = parts_summed_](const std::atomic<bool>& is_cancelled) {
        const auto on_progress = [&] {
            if (is_cancelled) throw Error("it is no longer wanted");
            ++*parts;
        };
        HeldPieces pieces;
        for (auto& [id, file] : *files)
            pieces.push_back(std::make_shared<HeldPiece>(HeldPiece::measure(id, std::move(file), on_progress)));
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
    close_off_the_loop(prepared_);
    close_off_the_loop(files_);
    job_.carry_out(job_.gate.release(link::Round::of_snapshot(number())));
    if (!order_.awaits_verdict) return;
    for (const MemberId id : told_) {
        if (Member* member = job_.find(id))
            member->link->send(suspends ? Packet(link::Suspend{}) : Packet(link::Pass{}));
    }
}

}  // namespace ductile::agent
