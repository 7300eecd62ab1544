#include "client/session/in_place.hpp"

#include <utility>

#include "client/data/tracked_data.hpp"
#include "client/session/tuning.hpp"

namespace ductile::client {
namespace {

using link::Stage;

/// Charges the time since the previous reading to one phase.
class Stopwatch {
public:
    void charge(Duration& phase) {
        const Time now = monotonic_now();
        phase += now - std::exchange(last_, now);
    }

private:
    Time last_ = monotonic_now();
};

std::optional<int> inherited_pmi_socket() {
    const auto number = variable("PMI_FD");
    return number ? std::optional(std::stoi(*number)) : std::nullopt;
}

}  // namespace

Crossing::Crossing(AgentLink& agent, Communicators& communicators, int thread_level)
    : agent_(agent),
      page_(agent.page()),
      communicators_(communicators),
      mpi_(thread_level, agent.welcome().strict, page_) {}

void Crossing::enter_first_world() {
    page_.stage = Stage::init;
    mpi_.start({.pmi_socket = inherited_pmi_socket()});
    communicators_.open(agent_.welcome().roster, agent_.welcome().self);
}

link::Cross Crossing::rehearse_and_wait() {
    start_next_world();
    end_world(0);
    page_.stage = Stage::stopped;
    return agent_.await_commit();
}

std::optional<link::Running> Crossing::cross(const link::Cross& plan, Duration agree) {
    const link::Member self = agent_.welcome().self;
    const auto is_in = [self](const link::Roster& roster) { return rank_in(roster, self.id) != MPI_UNDEFINED; };
    link::Running times{.agree = agree};
    Stopwatch stopwatch;
    const auto move_in = [&](const link::Roster& world, Stage stage, Duration& phase) {
        page_.stage = stage;
        move_data(communicators_.own_world(), world, self, plan.before, plan.after);
        stopwatch.charge(phase);
    };
    const auto enter = [&](const link::Roster& world) {
        start_next_world();
        communicators_.open(world, self);
        --page_.worlds_left;
        stopwatch.charge(times.renew);
    };

    const bool has_between = !plan.between.empty();
    // Without a world in between, either nobody comes or nobody goes.
    const bool moves_first = !has_between && plan.before.size() >= plan.after.size();
    page_.worlds_left = has_between ? 2 : 1;
    if (moves_first) move_in(plan.before, Stage::drain, times.drain);
    if (is_in(plan.before)) end_world(plan.epoch - 1);
    if (has_between) {
        enter(plan.between);
        move_in(plan.between, Stage::drain, times.drain);
        end_world(plan.epoch - 1);
    }
    if (!is_in(plan.after)) {
        page_.stage = Stage::done;
        agent_.leave();
        return std::nullopt;
    }
    enter(plan.after);
    if (!moves_first) {
        mpi_.error_handlers().pass_to_newcomers(communicators_.own_world(), self.group, plan.after.back().group + 1,
                                                !is_in(plan.before));
    }
    if (!moves_first && !has_between) move_in(plan.after, Stage::fill, times.fill);
    return times;
}

void Crossing::begin_epoch(const link::Running& times) {
    mpi_.hand_over();
    page_.calls = 0;
    page_.stage = Stage::computing;
    agent_.tell(times);
}

void Crossing::finish() {
    agent_.tell(link::Finalizing{});
    communicators_.close();
    mpi_.finish();
    page_.stage = Stage::done;
    agent_.tell(link::Finalized{});
}

void Crossing::suspend(int epoch) {
    end_world(epoch);
    page_.stage = Stage::done;
    agent_.leave();
}

void Crossing::start_next_world() {
    page_.stage = Stage::init;
    link::Delivery delivery = agent_.ask(link::Join{});
    const auto enter = AgentLink::expect<link::Enter>(delivery);

    Launch launch{.environment = variables_for(enter.tuning)};
    launch.environment.insert(enter.environment.begin(), enter.environment.end());
    if (enter.has_pmi_socket) {
        launch.pmi_socket = delivery.descriptors.at(0).release();
        launch.environment["PMI_FD"] = std::to_string(*launch.pmi_socket);
    }
    mpi_.start(launch);
}

void Crossing::end_world(int epoch) {
    mpi_.stop(epoch, communicators_.lent(), [this] { communicators_.close(); });
}

}  // namespace ductile::client
