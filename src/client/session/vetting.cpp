#include "client/session/vetting.hpp"

#include "client/data/forecast.hpp"
#include "client/data/move_group.hpp"
#include "client/handles/in_flight.hpp"
#include "client/saved/saved_data.hpp"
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
    // It comes first, since it may write to files and complete messages.
    const std::string unsaved = run_save_hook(order.plan && welcome.hands_over);
    std::string hindrance = list_open_files(order.plan && is_relieved(*order.plan, welcome));
    if (hindrance.empty() && (!order.plan || is_relieved(*order.plan, welcome)))
        hindrance = obstacle_to_passing_input();
    const InFlight messages = messages_in_flight(communicators, order.plan ? Occasion::resize : Occasion::snapshot);
    if (!unsaved.empty()) hindrance = unsaved;
    if (!order.plan) return {messages.cause.empty() ? hindrance : messages.cause};
    if (!messages.cause.empty() && !messages.can_be_received) return {messages.cause};
    MPI_Comm world = communicators.own_world();
    std::string obstacle = obstacle_to_moving(world, *order.plan, welcome.self, order.rooms, welcome.hands_over);
    if (obstacle.empty()) obstacle = std::move(hindrance);
    if (messages.cause.empty()) return {obstacle};
    // What such a message brings would come too late for the hook.
    if (obstacle.empty() && has_save_hook()) obstacle = messages.cause + "; the save hook may receive it";
    obstacle = whole_crew(world, order.plan->before, welcome.self).first_complaint(obstacle);
    return {obstacle, obstacle.empty()};
}

}  // namespace ductile::client
