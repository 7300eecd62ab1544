#pragma once

#include <functional>

#include "client/data/buffer.hpp"
#include "client/data/move_group.hpp"
#include "layout/plan.hpp"

namespace ductile::client {

/// What moving something does to this rank's memory.
struct Footprint {
    int64_t growth = 0;                 ///< Once it has moved; may be negative.
    int64_t peak = 0;                   ///< The most that it takes on the way.
    std::vector<layout::Portion> sent;  ///< What it adds to that of other new ranks. One may appear several times.

    Footprint then(const Footprint& next) &&;
};

/// Whether a transfer is adjacent bytes at both its ends, for every rank. It decides the size of the messages.
enum class Grain { contiguous, strided };

/// All the bytes that go to one peer, or come from it.
struct Flow {
    int peer = 0;  ///< In the crew.
    int64_t bytes = 0;
    std::byte* adjacent = nullptr;  ///< Where they are, if that is one stretch of memory.
    /// Otherwise this fills each message from the next of them, or takes each message in.
    std::function<void(std::span<std::byte> message)> copy;
};

/// Together with the peers that they name, each of which has at most one flow either way. `local_work` does a small
/// step whenever there is nothing else to do, until it gives false.
void run_flows(const MoveGroup& crew, std::vector<Flow> sends, std::vector<Flow> receives, Grain grain,
               const std::function<bool()>& local_work);

Footprint footprint_of(const layout::Plan& plan, const Buffer& buffer);

/// Carries out `plan` together with the peers that it names: `buffer` goes from the old share to the new one.
void exchange(const MoveGroup& crew, const layout::Plan& plan, Buffer& buffer, Grain grain = Grain::contiguous);
/// The same between buffers that have their sizes already.
void carry_out(const MoveGroup& crew, const layout::Plan& plan, const std::byte* source, std::byte* target,
               Grain grain);

}  // namespace ductile::client
