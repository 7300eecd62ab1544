#include "agent/restoring.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "link/snapshot_messages.hpp"
#include "model/snapshot_state.hpp"
#include "snapshot/piece.hpp"
#include "snapshot/store.hpp"

namespace ductile::agent {
namespace {

std::vector<Descriptor> open_share(const std::string& folder, int number, const std::string& job,
                                   const std::string& group_name, Restoring::Place place) {
    const snapshot::Manifest manifest = snapshot::read_manifest(folder);
    // A node that is lost may have sealed a later one without getting to say so.
    if (manifest.number != number && (manifest.number < number || manifest.job != job)) {
        throw InputError(fmt::format("{} now holds snapshot {} of {}", folder, manifest.number, manifest.job));
    }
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

Restoring::Restoring(const JobSnapshots::Host& host, const RestoreSnapshot& restore) : host_(host) {
    std::map<int, int> ranks;
    for (const Seat& seat : restore.seats) {
        const int rank = ranks[seat.group]++;
        if (seat.node != host_.node.name()) continue;
        const Place place{seat.group, rank, count_in_group(restore.seats, seat.group)};
        restore.folder.empty() ? gather(seat.member, place, restore) : read_from_disk(seat.member, place, restore);
    }
}

void Restoring::read_from_disk(MemberId member, Place place, const RestoreSnapshot& restore) {
    const std::string& group = host_.spec.groups.at(static_cast<size_t>(place.group)).name;
    const auto work = [this, member, place, group, job = host_.spec.name, folder = restore.folder,
                       number = restore.number](const std::atomic<bool>& /*is_cancelled*/) -> io::Callback {
        try {
            const auto files = std::make_shared<std::vector<Descriptor>>(open_share(folder, number, job, group, place));
            return [this, member, files] {
                shares_.at(member).files = std::move(*files);
                answer(member);
            };
        } catch (const std::exception& error) {
            return [this, member, cause = fmt::format("cannot restore snapshot {}: {}", number, error.what())] {
                shares_.at(member).failure = {.status = 2, .cause = cause};
                answer(member);
            };
        }
    };
    shares_[member].reading.emplace(host_.node.loop(), work);
}

void Restoring::gather(MemberId member, Place place, const RestoreSnapshot& restore) {
    const auto done = [this, member, number = restore.number](const HeldPieces& pieces, std::string error) {
        Share& share = shares_.at(member);
        share.files.emplace();
        for (const auto& piece : pieces) {
            share.files->emplace_back(::fcntl(piece->file.get(), F_DUPFD_CLOEXEC, 0));
            if (!share.files->back()) error = "its agent has too many open files; raise ulimit -n";
        }
        // A holder may just have been lost, and the next try will know that.
        const std::string cause = fmt::format("cannot restore snapshot {}: {}", number, error);
        if (!error.empty()) share.failure = {.cause = cause, .is_fault = true};
        answer(member);
    };
    shares_[member].gathering.emplace(host_.node.pieces(), host_.job, wants_of(restore, place), done);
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
