#include "client/vetting.hpp"

#include "client/data/crew.hpp"
#include "client/data/forecast.hpp"
#include "client/handles/in_flight.hpp"

namespace ductile::client {

Verdict vet(const link::Vet& order, const Communicators& communicators, const link::Welcome& welcome) {
    const InFlight messages = messages_in_flight(communicators, order.plan ? Occasion::resize : Occasion::snapshot);
    if (!order.plan || (!messages.cause.empty() && !messages.can_be_received)) return {messages.cause};
    MPI_Comm world = communicators.own_world();
    std::string obstacle = obstacle_to_moving(world, *order.plan, welcome.self, order.rooms, welcome.hands_over);
    if (messages.cause.empty()) return {obstacle};
    obstacle = whole_crew(world, order.plan->before, welcome.self).first_complaint(obstacle);
    return {obstacle, obstacle.empty()};
}

}  // namespace ductile::client
