#include "agent/restoring.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "core/snapshot_copies.hpp"
#include "link/snapshot_messages.hpp"
#include "model/snapshot_state.hpp"
#include "snapshot/piece.hpp"

namespace ductile::agent {
namespace {

snapshot::Manifest manifest_of(const std::string& folder, int number, const std::string& job) {
    snapshot::Manifest manifest = snapshot::read_manifest(folder);
    // A node that is lost may have sealed a later one without getting to say so.
    if (manifest.number != number && (manifest.number < number || manifest.job != job)) {
        throw InputError(fmt::format("{} now holds snapshot {} of {}", folder, manifest.number, manifest.job));
    }
    return manifest;
}

std::vector<Descriptor> open_share(const std::string& folder, const snapshot::Manifest& manifest,
                                   const std::string& group_name, Restoring::Place place) {
    // A group is named after its program unless the user says otherwise, and that may be another build.
    const auto group = manifest.groups.size() == 1
                           ? manifest.groups.begin()
                           : std::ranges::find(manifest.groups, group_name, &snapshot::StoredGroup::name);
    if (group == manifest.groups.end()) throw InputError(fmt::format("{} has no group {}", folder, group_name));
    std::vector<Descriptor> files;
    for (const snapshot::StoredPiece& piece : manifest.pieces) {
        if (piece.group != group - manifest.groups.begin()) continue;
        if (snapshot::holder_of(piece.rank, group->size, place.size) != place.rank) continue;
        files.push_back(snapshot::open_piece(folder, piece));
    }
    return files;
}

std::vector<Gathering::Want> wants_of(const RestoreSnapshot& restore, Restoring::Place place) {
    int old_size = 0;
    for (const Parcel& parcel : restore.parcels) {
        old_size += static_cast<int>(std::ranges::count(parcel.ranks, place.group, &SavedRank::group));
    }
    std::vector<Gathering::Want> wants;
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
}

// Once for the node: it looks at every piece's file, which is slow on a shared file system.
void Restoring::read_manifest() {
    allow_time_for(0);
    manifest_reading_.emplace(host_.node.loop(),
                              [this, folder = folder_, number = number_,
                               job = host_.spec.name](const std::atomic<bool>& /*is_cancelled*/) -> io::Callback {
                                  try {
                                      const auto manifest =
                                          std::make_shared<const snapshot::Manifest>(manifest_of(folder, number, job));
                                      return [this, manifest] { read_pieces(manifest); };
                                  } catch (const std::exception& error) {
                                      return [this, cause = std::string(error.what())] { fail_unread(2, cause); };
                                  }
                              });
}

void Restoring::read_pieces(const std::shared_ptr<const snapshot::Manifest>& manifest) {
    // All nodes share the disk.
    int64_t bytes = 0;
    for (const snapshot::StoredPiece& piece : manifest->pieces) bytes += piece.bytes;
    allow_time_for(bytes);
    for (auto& [member, share] : shares_) {
        const std::string& group = host_.spec.groups.at(static_cast<size_t>(share.place.group)).name;
        const auto work = [this, member = member, place = share.place, group, manifest,
                           folder = folder_](const std::atomic<bool>& /*is_cancelled*/) -> io::Callback {
            try {
                auto files = std::make_shared<std::vector<Descriptor>>(open_share(folder, *manifest, group, place));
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

void Restoring::allow_time_for(int64_t bytes) {
    const Duration time = host_.spec.resize_timeout + core::time_to_move(bytes);
    deadline_ = host_.node.loop().after(time, [this, time] {
        fail_unread(1,
                    fmt::format("reading {} did not end within {} (--resize-timeout)", folder_, format_duration(time)));
    });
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
