// A rank's sends form one queue of messages and its receives another, each with a few under way at a time, so that
// memory and requests stay bounded however many peers there are. All queues are ordered by the distance from sender to
// receiver: the earliest message anywhere is then at the head of both its queues, and nothing can deadlock.

#include "client/data/exchange.hpp"

#include <sched.h>

#include <algorithm>
#include <array>

#include "client/api/api_guard.hpp"
#include "client/session/progress.hpp"

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows of MPI_Wait, but not of MPI_Test

namespace ductile::client {
namespace {

using layout::Cursor;
using layout::Region;

constexpr int64_t contiguous_message_bytes = int64_t{64} << 20;
/// Small enough to be still in the cache when it is unpacked.
constexpr int64_t strided_message_bytes = int64_t{256} << 10;
/// What is kept is copied in steps, between which MPI makes progress.
constexpr int64_t copy_step_bytes = int64_t{256} << 10;
constexpr int window = 8;

enum class Direction { send, receive };

class MessageQueue {
public:
    MessageQueue(const MoveGroup& crew, Direction direction, std::vector<layout::Transfer> transfers, std::byte* data,
                 int64_t message_bytes)
        : comm_(crew.comm()),
          is_sender_(direction == Direction::send),
          transfers_(std::move(transfers)),
          data_(data),
          message_bytes_(message_bytes) {
        const Side& peers = is_sender_ ? crew.after() : crew.before();
        for (layout::Transfer& transfer : transfers_) transfer.peer = peers.crew_ranks[transfer.peer];
        std::ranges::sort(transfers_, {}, [&](const layout::Transfer& transfer) {
            const int distance = is_sender_ ? transfer.peer - crew.rank() : crew.rank() - transfer.peer;
            return (distance + crew.size()) % crew.size();
        });
        requests_.fill(MPI_REQUEST_NULL);
        refill();
    }

    bool is_done() const { return posted_ == finished_; }

    /// Finishes the oldest message if it can. False when nothing has happened.
    bool progress() {
        if (is_done()) return false;
        const size_t slot = finished_ % window;
        int done = 0;
        check_mpi(MPI_Test(&requests_.at(slot), &done, MPI_STATUS_IGNORE), "MPI_Test");
        if (done == 0) return false;
        if (!is_sender_ && !staging_.at(slot).empty()) unpack(staging_.at(slot));
        ++finished_;
        note_progress();
        refill();
        return true;
    }

private:
    void refill() {
        while (posted_ < finished_ + window && next_ < transfers_.size()) post(posted_++ % window);
    }

    void post(size_t slot) {
        const layout::Transfer& transfer = transfers_[next_];
        const int64_t size = std::min(message_bytes_, transfer.region.size() - posted_bytes_);
        std::vector<std::byte>& staging = staging_.at(slot);
        std::byte* address = data_ + transfer.region.first() + posted_bytes_;
        staging.resize(transfer.region.is_contiguous() ? 0 : static_cast<size_t>(size));
        if (!staging.empty()) {
            if (is_sender_) pack(staging);
            address = staging.data();
        }
        const int count = static_cast<int>(size);
        MPI_Request* const request = &requests_.at(slot);
        if (is_sender_) {
            check_mpi(MPI_Isend(address, count, MPI_BYTE, transfer.peer, data_tag, comm_, request), "MPI_Isend");
        } else {
            check_mpi(MPI_Irecv(address, count, MPI_BYTE, transfer.peer, data_tag, comm_, request), "MPI_Irecv");
        }
        posted_bytes_ += size;
        if (posted_bytes_ == transfer.region.size()) {
            posted_bytes_ = 0;
            ++next_;
        }
    }

    /// Messages are packed and unpacked in order, so one cursor goes through all transfers that are not contiguous.
    Cursor& strided_cursor() {
        while (cursor_.left() == 0) {
            const Region& region = transfers_[next_strided_++].region;
            if (!region.is_contiguous()) cursor_ = Cursor(region);
        }
        return cursor_;
    }

    void pack(std::vector<std::byte>& staging) {
        Cursor whole(Region::whole(0, std::ssize(staging)));
        layout::copy_bytes(data_, strided_cursor(), staging.data(), whole, std::ssize(staging));
    }

    void unpack(const std::vector<std::byte>& staging) {
        Cursor whole(Region::whole(0, std::ssize(staging)));
        layout::copy_bytes(staging.data(), whole, data_, strided_cursor(), std::ssize(staging));
    }

    MPI_Comm comm_;
    bool is_sender_;
    std::vector<layout::Transfer> transfers_;  ///< With ranks of the crew as peers.
    std::byte* data_;
    int64_t message_bytes_;
    size_t next_ = 0;           ///< The transfer that the next message belongs to,
    int64_t posted_bytes_ = 0;  ///< and how much of it has been posted.
    size_t next_strided_ = 0;
    Cursor cursor_{Region{}};
    size_t posted_ = 0;
    size_t finished_ = 0;
    std::array<MPI_Request, window> requests_{};
    std::array<std::vector<std::byte>, window> staging_;
};

bool stays_in_place(const layout::Plan& plan, const Buffer& buffer) {
    return plan.fits_one_buffer() && buffer.resizes_in_place(plan.new_bytes);
}

}  // namespace

Footprint Footprint::then(const Footprint& next) && {
    sent.insert(sent.end(), next.sent.begin(), next.sent.end());
    return {growth + next.growth, std::max(peak, growth + next.peak), std::move(sent)};
}

Footprint footprint_of(const layout::Plan& plan, const Buffer& buffer) {
    const int64_t growth = plan.new_bytes - plan.old_bytes;
    Footprint footprint{growth, stays_in_place(plan, buffer) ? std::max<int64_t>(growth, 0) : plan.new_bytes};
    for (const layout::Transfer& send : plan.sends) footprint.sent.push_back({send.peer, send.region.size()});
    return footprint;
}

void carry_out(const MoveGroup& crew, const layout::Plan& plan, const std::byte* source, std::byte* target,
               Grain grain) {
    const int64_t message_bytes = grain == Grain::contiguous ? contiguous_message_bytes : strided_message_bytes;
    MessageQueue receives(crew, Direction::receive, plan.receives, target, message_bytes);
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): a queue of sends only reads
    MessageQueue sends(crew, Direction::send, plan.sends, const_cast<std::byte*>(source), message_bytes);
    Cursor kept_from(source == target ? Region{} : plan.kept_from);
    Cursor kept_to(plan.kept_to);
    while (!receives.is_done() || !sends.is_done() || kept_from.left() > 0) {
        const bool has_sent = sends.progress();
        if (receives.progress() || has_sent) continue;
        if (kept_from.left() == 0) {
            ::sched_yield();
            continue;
        }
        layout::copy_bytes(source, kept_from, target, kept_to, std::min(kept_from.left(), copy_step_bytes));
        note_progress();
    }
}

void exchange(const MoveGroup& crew, const layout::Plan& plan, Buffer& buffer, Grain grain) {
    if (stays_in_place(plan, buffer)) {
        if (plan.new_bytes > plan.old_bytes) buffer.resize(plan.new_bytes);
        carry_out(crew, plan, buffer.data(), buffer.data(), grain);
        buffer.resize(plan.new_bytes);
        return;
    }
    std::byte* const source = buffer.data();
    const std::shared_ptr<void> old_share = buffer.detach();
    buffer.resize(plan.new_bytes);
    carry_out(crew, plan, source, buffer.data(), grain);
}

}  // namespace ductile::client

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)
