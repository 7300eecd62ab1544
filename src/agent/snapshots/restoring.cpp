#include "agent/snapshots/restoring.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/posix.hpp"
#include "link/snapshot_messages.hpp"
#include "model/snapshot_state.hpp"
#include "snapshot/files.hpp"
#include "snapshot/piece.hpp"

namespace ductile::agent {
namespace {

constexpr int looks_per_timeout = 8;

snapshot::Manifest manifest_of(const std::string& folder, int number, const std::string& job,
                               std::atomic<bool>& has_advanced) {
    snapshot::Manifest manifest = snapshot::read_manifest(folder, [&has_advanced] { has_advanced = true; });
    // A node that is lost may have sealed a later one without getting to say so.
    if (manifest.number != number && (manifest.number < number || manifest.job != job)) {
        throw InputError(fmt::format("{} now holds snapshot {} of {}", folder, manifest.number, manifest.job));
    }
    return manifest;
}

uint64_t input_position_in(const snapshot::Manifest& manifest) {
    uint64_t prologue = 0;
    uint64_t position = 0;
    if (manifest.notes.contains("input")) std::istringstream(manifest.notes.at("input")) >> prologue >> position;
    return position;
}

std::vector<snapshot::StoredPiece> share_of(const std::string& folder, const snapshot::Manifest& manifest,
                                            const std::string& group_name, Restoring::Place place) {
    // A group is named after its program unless the user says otherwise, and that may be another build.
    const auto group = manifest.groups.size() == 1
                           ? manifest.groups.begin()
                           : std::ranges::find(manifest.groups, group_name, &snapshot::StoredGroup::name);
    if (group == manifest.groups.end()) throw InputError(fmt::format("{} has no group {}", folder, group_name));
    std::vector<snapshot::StoredPiece> pieces;
    for (const snapshot::StoredPiece& piece : manifest.pieces) {
        if (piece.group != group - manifest.groups.begin()) continue;
        if (snapshot::holder_of(piece.rank, group->size, place.size) != place.rank) continue;
        pieces.push_back(piece);
    }
    return pieces;
}

/// A rank maps what it is given, so it gets a copy without a name, which nobody can shorten or change after the check.
/// Only where neither memory nor the folder has room for one does it get the file itself.
Descriptor copy_piece(const std::string& folder, const snapshot::StoredPiece& piece, bool fits_in_memory,
                      const std::function<void()>& on_progress) {
    Descriptor copy(fits_in_memory ? ::memfd_create("ductile-restored", MFD_CLOEXEC)
                                   : ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR));
    Descriptor file = snapshot::open_piece(folder, piece, [&](std::string_view part) {
        if (copy && !write_fully(copy.get(), part)) copy.reset();
        on_progress();
    });
    return copy ? std::move(copy) : std::move(file);
}

std::vector<PieceFetch::Want> wants_of(const RestoreSnapshot& restore, Restoring::Place place) {
    int old_size = 0;
    for (const Parcel& parcel : restore.parcels) {
        old_size += static_cast<int>(std::ranges::count(parcel.ranks, place.group, &SavedRank::group));
    }
    std::vector<PieceFetch::Want> wants;
    for (const Parcel& parcel : restore.parcels) {
        std::vector<SavedRank> ranks;
        std::ranges::copy_if(parcel.ranks, std::back_inserter(ranks), [&](const SavedRank& old) {
            return old.group == place.group && snapshot::holder_of(old.rank, old_size, place.size) == place.rank;
        });
        if (!ranks.empty()) wants.push_back({pieces_of(ranks, restore.number), parcel.holders});
    }
    return wants;
}

}  // namespace

Restoring::Restoring(const JobSnapshots::Host& host, const RestoreSnapshot& restore)
    : host_(host), number_(restore.number), folder_(restore.folder) {
    std::map<int, int> ranks;
    for (const Seat& seat : restore.seats) {
        const int rank = ranks[seat.group]++;
        if (seat.node != host_.node.name()) continue;
        shares_[seat.member].place = {seat.group, rank, count_in_group(restore.seats, seat.group)};
        if (folder_.empty()) gather(seat.member, restore);
    }
    if (!folder_.empty()) read_manifest();
    progress_watch_ =
        host_.node.loop().every(host_.spec.resize_timeout / looks_per_timeout, [this] { look_for_progress(); });
}

// Once for the node: it looks at every piece's file, which is slow on a shared file system.
void Restoring::read_manifest() {
    const auto work = [this, folder = folder_, number = number_, job = host_.spec.name,
                       has_advanced = has_advanced_](const std::atomic<bool>& /*is_cancelled*/) -> io::Callback {
        try {
            return [this, manifest = manifest_of(folder, number, job, *has_advanced)] { read_pieces(manifest); };
        } catch (const std::exception& error) {
            return [this, cause = std::string(error.what())] { fail_unread(2, cause); };
        }
    };
    manifest_reading_.emplace(host_.node.loop(), work);
}

void Restoring::read_pieces(const snapshot::Manifest& manifest) {
    std::map<MemberId, std::vector<snapshot::StoredPiece>> pieces;
    int64_t bytes = 0;
    try {
        for (const auto& [member, share] : shares_) {
            const std::string& group = host_.spec.groups.at(static_cast<size_t>(share.place.group)).name;
            pieces[member] = share_of(folder_, manifest, group, share.place);
            // The coordinator has given the position of the snapshot that it knows.
            const bool is_first = share.place.group == 0 && share.place.rank == 0;
            if (is_first && manifest.number != number_) host_.move_input(input_position_in(manifest));
            for (const snapshot::StoredPiece& piece : pieces[member]) bytes += piece.bytes;
        }
    } catch (const InputError& error) {
        return fail_unread(2, error.what());
    }
    // The ranks need as much again for their data, and more to work with.
    const bool fits_in_memory = bytes <= node_headroom().bytes / 4;
    for (auto& [member, share] : shares_) {
        const auto work = [this, member = member, own = pieces.at(member), fits_in_memory, folder = folder_,
                           has_advanced = has_advanced_](const std::atomic<bool>& is_cancelled) -> io::Callback {
            const auto on_progress = [&] {
                if (is_cancelled) throw Error("it is no longer wanted");
                *has_advanced = true;
            };
            try {
                auto files = std::make_shared<std::vector<Descriptor>>();
                for (const auto& piece : own) files->push_back(copy_piece(folder, piece, fits_in_memory, on_progress));
                return [this, member, files] {
                    shares_.at(member).files = std::move(*files);
                    answer(member);
                };
            } catch (const std::exception& error) {
                return [this, member, cause = std::string(error.what())] { fail(member, 2, cause); };
            }
        };
        share.reading.emplace(host_.node.loop(), work);
    }
}

/// Looks are counted, and not time, so that a freeze is not held against the disk.
void Restoring::look_for_progress() {
    idle_looks_ = has_advanced_->exchange(false) ? 0 : idle_looks_ + 1;
    // A PieceFetch has its own deadlines.
    if (!folder_.empty() && idle_looks_ >= looks_per_timeout) {
        fail_unread(1, fmt::format("nothing could be read from {} for {} (--resize-timeout)", folder_,
                                   format_duration(host_.spec.resize_timeout)));
    }
    bool is_over = true;
    for (const auto& [id, share] : shares_) {
        if (share.files || share.failure) continue;
        is_over = false;
        // Or the coordinator would take the rank for stuck.
        const auto member = host_.members.find(id);
        if (member != host_.members.end() && member->second.link) ++member->second.link->page().progress;
    }
    if (is_over) progress_watch_.cancel();
}

void Restoring::fail_unread(int status, const std::string& cause) {
    for (const auto& [member, share] : shares_) {
        if (!share.files && !share.failure) fail(member, status, cause);
    }
}

void Restoring::fail(MemberId member, int status, const std::string& cause) {
    shares_.at(member).failure = {.status = status,
                                  .cause = fmt::format("cannot restore snapshot {}: {}", number_, cause)};
    answer(member);
}

void Restoring::gather(MemberId member, const RestoreSnapshot& restore) {
    const auto done = [this, member](const HeldPieces& pieces, std::string error) {
        Share& share = shares_.at(member);
        share.files.emplace();
        for (const auto& piece : pieces) {
            share.files->emplace_back(::fcntl(piece->file.get(), F_DUPFD_CLOEXEC, 0));
            if (!share.files->back()) error = "its agent has too many open files; raise ulimit -n";
        }
        // A holder may just have been lost, and the next try will know that.
        const std::string cause = fmt::format("cannot restore snapshot {}: {}", number_, error);
        if (!error.empty()) share.failure = {.cause = cause, .is_fault = true};
        answer(member);
    };
    Share& share = shares_.at(member);
    share.gathering.emplace(host_.node.pieces(), host_.job, wants_of(restore, share.place), done);
}

void Restoring::ask(MemberId member) {
    if (!shares_.contains(member)) throw Error("it asked for pieces that are not meant for it");
    shares_.at(member).is_asked = true;
    answer(member);
}

void Restoring::answer(MemberId member) {
    Share& share = shares_.at(member);
    const auto found = host_.members.find(member);
    if (!share.is_asked || found == host_.members.end()) return;
    if (share.failure) {
        share.failure->job = host_.job;
        share.failure->member = member;
        found->second.has_failed = true;
        return host_.node.send(*share.failure);
    }
    if (!share.files) return;
    share.is_asked = false;
    std::vector<Descriptor> batch;
    while (!share.files->empty() && batch.size() < link::Channel::max_descriptors) {
        batch.push_back(std::move(share.files->back()));
        share.files->pop_back();
    }
    found->second.link->send(link::Pieces{.more = !share.files->empty()}, std::move(batch));
}

}  // namespace ductile::agent
