#include "client/session/vetting.hpp"

#include "client/data/forecast.hpp"
#include "client/data/move_group.hpp"
#include "client/handles/in_flight.hpp"
#include "client/session/file_watcher.hpp"
#include "client/session/input_position.hpp"

namespace ductile::client {
namespace {

/// Whether another process is to go on with what this one has done as rank 0, or as any rank in a handover.
bool is_relieved(const link::Cross& plan, const link::Welcome& welcome) {
    return welcome.hands_over ||
           (plan.before.front().id == welcome.self.id && plan.after.front().id != welcome.self.id);
}

}  // namespace

Verdict vet(const link::Vet& order, const Communicators& communicators, const link::Welcome& welcome) {
    std::string stream = list_open_files(order.plan && is_relieved(*order.plan, welcome));
    if (stream.empty() && (!order.plan || is_relieved(*order.plan, welcome))) stream = obstacle_to_passing_input();
    const InFlight messages = messages_in_flight(communicators, order.plan ? Occasion::resize : Occasion::snapshot);
    if (!order.plan) return {messages.cause.empty() ? stream : messages.cause};
    if (!messages.cause.empty() && !messages.can_be_received) return {messages.cause};
    MPI_Comm world = communicators.own_world();
    std::string obstacle = obstacle_to_moving(world, *order.plan, welcome.self, order.rooms, welcome.hands_over);
    if (obstacle.empty()) obstacle = std::move(stream);
    if (messages.cause.empty()) return {obstacle};
    obstacle = whole_crew(world, order.plan->before, welcome.self).first_complaint(obstacle);
    return {obstacle, obstacle.empty()};
}

}  // namespace ductile::client
