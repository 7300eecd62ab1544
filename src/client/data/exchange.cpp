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
    MessageQueue(const MoveGroup& crew, Direction direction, std::vector<Flow> flows, int64_t message_bytes)
        : comm_(crew.comm()),
          is_sender_(direction == Direction::send),
          flows_(std::move(flows)),
          message_bytes_(message_bytes) {
        std::ranges::sort(flows_, {}, [&](const Flow& flow) {
            const int distance = is_sender_ ? flow.peer - crew.rank() : crew.rank() - flow.peer;
            return (distance + crew.size()) % crew.size();
        });
        refill();
    }

    bool is_done() const { return posted_ == finished_; }

    /// Finishes the oldest message if it can. False when nothing has happened.
    bool progress() {
        if (is_done()) return false;
        Message& message = messages_.at(finished_ % window);
        int done = 0;
        check_mpi(MPI_Test(&message.request, &done, MPI_STATUS_IGNORE), "MPI_Test");
        if (done == 0) return false;
        if (!is_sender_ && !message.staging.empty()) message.flow->copy(message.staging);
        ++finished_;
        note_progress();
        refill();
        return true;
    }

private:
    struct Message {
        const Flow* flow = nullptr;
        MPI_Request request = MPI_REQUEST_NULL;
        std::vector<std::byte> staging;
    };

    void refill() {
        while (posted_ < finished_ + window && next_ < flows_.size()) post(messages_.at(posted_++ % window));
    }

    void post(Message& message) {
        const Flow& flow = flows_[next_];
        const int64_t size = std::min(message_bytes_, flow.bytes - posted_bytes_);
        const bool is_staged = flow.adjacent == nullptr;
        message.flow = &flow;
        message.staging.resize(is_staged ? static_cast<size_t>(size) : 0);
        std::byte* const address = is_staged ? message.staging.data() : flow.adjacent + posted_bytes_;
        const int count = static_cast<int>(size);
        if (is_sender_) {
            if (is_staged) flow.copy(message.staging);
            check_mpi(MPI_Isend(address, count, MPI_BYTE, flow.peer, data_tag, comm_, &message.request), "MPI_Isend");
        } else {
            check_mpi(MPI_Irecv(address, count, MPI_BYTE, flow.peer, data_tag, comm_, &message.request), "MPI_Irecv");
        }
        posted_bytes_ += size;
        if (posted_bytes_ == flow.bytes) {
            posted_bytes_ = 0;
            ++next_;
        }
    }

    MPI_Comm comm_;
    bool is_sender_;
    std::vector<Flow> flows_;
    int64_t message_bytes_;
    size_t next_ = 0;           ///< The flow that the next message belongs to,
    int64_t posted_bytes_ = 0;  ///< and how much of it has been posted.
    size_t posted_ = 0;
    size_t finished_ = 0;
    std::array<Message, window> messages_;
};

std::vector<Flow> flows_of(const std::vector<layout::Transfer>& transfers, const Side& peers, Direction direction,
                           std::byte* data) {
    std::vector<Flow> flows;
    for (const auto& [peer, region] : transfers) {
        Flow& flow = flows.emplace_back(Flow{peers.crew_ranks[peer], region.size(), data + region.first()});
        if (region.is_contiguous()) continue;
        flow.adjacent = nullptr;
        flow.copy = [cursor = Cursor(region), direction, data](std::span<std::byte> message) mutable {
            const int64_t size = std::ssize(message);
            Cursor whole(Region::whole(0, size));
            if (direction == Direction::send) return layout::copy_bytes(data, cursor, message.data(), whole, size);
            layout::copy_bytes(message.data(), whole, data, cursor, size);
        };
    }
    return flows;
}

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

void run_flows(const MoveGroup& crew, std::vector<Flow> sends, std::vector<Flow> receives, Grain grain,
               const std::function<bool()>& local_work) {
    const int64_t message_bytes = grain == Grain::contiguous ? contiguous_message_bytes : strided_message_bytes;
    MessageQueue incoming(crew, Direction::receive, std::move(receives), message_bytes);
    MessageQueue outgoing(crew, Direction::send, std::move(sends), message_bytes);
    bool has_work = true;
    while (!incoming.is_done() || !outgoing.is_done() || has_work) {
        const bool has_sent = outgoing.progress();
        if (incoming.progress() || has_sent) continue;
        if (!has_work) {
            ::sched_yield();
            continue;
        }
        has_work = local_work();
        note_progress();
    }
}

void carry_out(const MoveGroup& crew, const layout::Plan& plan, const std::byte* source, std::byte* target,
               Grain grain) {
    Cursor kept_from(source == target ? Region{} : plan.kept_from);
    Cursor kept_to(plan.kept_to);
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): sends only read
    run_flows(crew, flows_of(plan.sends, crew.after(), Direction::send, const_cast<std::byte*>(source)),
              flows_of(plan.receives, crew.before(), Direction::receive, target), grain, [&] {
                  layout::copy_bytes(source, kept_from, target, kept_to, std::min(kept_from.left(), copy_step_bytes));
                  return kept_from.left() > 0;
              });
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
