#include "client/vetting.hpp"

#include "client/data/forecast.hpp"
#include "client/handles/in_flight.hpp"

namespace ductile::client {

std::string vet(const link::Vet& order, const Communicators& communicators, const link::Welcome& welcome) {
    std::string loss = messages_in_flight(communicators, order.plan ? Occasion::resize : Occasion::snapshot);
    if (!loss.empty() || !order.plan) return loss;
    return obstacle_to_moving(communicators.own_world(), *order.plan, welcome.self, order.rooms, welcome.hands_over);
}

}  // namespace ductile::client
