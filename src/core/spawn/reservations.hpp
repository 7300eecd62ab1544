#pragma once

#include <string>

#include "core/spawn/families.hpp"
#include "protocol/spawn_messages.hpp"

namespace ductile::core {

/// Slots that programs hold for their spawns. They are jobs that start nothing, so the planner and the batch queue
/// serve them as they are, and `status` shows them.
class Reservations {
public:
    Reservations(Context& context, Jobs& jobs, Families& families)
        : context_(context), jobs_(jobs), families_(families) {}

    /// The job is live.
    void receive(const SlotsReserved& request);
    /// Starts a spawned job at once, if its parent's reservations have the slots.
    void start_from_reserved(Job& child);
    void review();

private:
    /// Those that have not been given up, oldest first.
    std::vector<Job*> open_reservations() const;
    /// Without seats it waits for some.
    void reserve(const Reservation& reservation, int slots, const Seats& seats);
    void give_up(Job& job);
    void tell(const Reservation& reservation, NewsKind kind, int slots, const std::string& text);

    Context& context_;
    Jobs& jobs_;
    Families& families_;
};

}  // namespace ductile::core
