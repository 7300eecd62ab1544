#include "model_program.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "link/messages.hpp"
#include "model_agent.hpp"
#include "protocol/program_messages.hpp"
#include "protocol/stream_messages.hpp"

namespace ductile::sim {

using namespace std::chrono_literals;
using State = Rank::State;

ModelProgram::ModelProgram(Network& network, JobId job, Behaviour behaviour)
    : network_(network), job_(job), behaviour_(std::move(behaviour)) {}

Rank& ModelProgram::start(const StartMembers& order, const Seat& seat, int first_epoch, ModelAgent& agent) {
    require(!ranks_.contains(seat.member), fmt::format("member {} of job {} is started twice", seat.member, job_));
    Rank& rank = ranks_[seat.member];
    rank.member = seat.member;
    rank.identity = seat.identity();
    rank.group = seat.group;
    rank.role = order.role;
    rank.agent = &agent;
    if (order.role == Role::founder && first_epoch > first_epoch_) {
        world_ = order.seats;
        first_epoch_ = first_epoch;
        epoch_ = -1;
        plan_.reset();
        has_arrived_in_sync_ = false;
        // Told to finish while it waited to recover, it does not first repeat all steps of its former life.
        if (total_steps_) total_steps_ = earlier_steps_;
    }
    if (!std::exchange(is_stepping_, true)) network_.after(behaviour_.pause, [this] { step(); });
    return rank;
}

Rank& ModelProgram::start_passive(const Seat& seat, ModelAgent& agent, int stop_status) {
    require(!ranks_.contains(seat.member), fmt::format("member {} of job {} is started twice", seat.member, job_));
    Rank& rank = ranks_[seat.member];
    rank.member = seat.member;
    rank.identity = seat.identity();
    rank.group = seat.group;
    rank.agent = &agent;
    rank.is_passive = true;
    rank.state = State::computing;
    network_.after(behaviour_.pause, [this, &rank, stop_status] { step_passive(rank, stop_status); });
    return rank;
}

void ModelProgram::step_passive(Rank& rank, int stop_status) {
    if (rank.state == State::gone) return;
    if (!rank.is_stalled && (total_steps_ || rank.state == State::left)) {
        return rank.agent->exit(job_, rank.member, total_steps_ ? 0 : stop_status);
    }
    network_.after(behaviour_.step, [this, &rank, stop_status] { step_passive(rank, stop_status); });
}

void ModelProgram::pass(MemberId member) {
    ranks_.at(member).state = State::computing;
    if (member == world_.front().member) has_arrived_in_sync_ = false;
}

void ModelProgram::vet(MemberId member, link::Round round) {
    const bool tells_all = std::exchange(has_arrived_in_sync_, false);
    for (const Seat& seat : Seats(world_)) {
        Rank& rank = ranks_.at(seat.member);
        if ((!tells_all && seat.member != member) || rank.state == State::gone) continue;
        rank.state = State::waiting;
        report_vetted(rank, round);
    }
}

void ModelProgram::report_vetted(Rank& rank, link::Round round) {
    if (rank.state == State::gone) return;
    if (!rank.is_stalled) return rank.agent->vetted(job_, rank.member, round);
    network_.after(100ms, [this, &rank, round] { report_vetted(rank, round); });
}

void ModelProgram::cross(MemberId member, const PlannedResize& plan) {
    Rank& rank = ranks_.at(member);
    require(crossing_calls_.contains(plan.round), "a rank crosses before the commit is in the log");
    require(plan.epoch == epoch_ + 1, fmt::format("job {} goes from epoch {} to {}", job_, epoch_, plan.epoch));
    require(rank.state == State::ready || behaviour_.syncs || rank.page.calls == crossing_calls_.at(plan.round),
            fmt::format("member {} of job {} crosses at call {}, not at {}", member, job_, rank.page.calls.load(),
                        crossing_calls_.at(plan.round)));
    require(!plan_ || plan_->round == plan.round, "ranks cross in different rounds");
    rank.state = State::crossing;
    plan_ = plan;
}

uint64_t ModelProgram::save(MemberId member, int snapshot) {
    Rank& rank = ranks_.at(member);
    rank.page.limit = link::Page::open;
    const uint64_t call = saving_calls_.try_emplace(snapshot, rank.page.calls).first->second;
    require(rank.page.calls == call,
            fmt::format("ranks of job {} save snapshot {} at different calls", job_, snapshot));
    return call;
}

void ModelProgram::leave(MemberId member) {
    Rank& rank = ranks_.at(member);
    rank.state = State::left;
    rank.agent->send(MemberReports{.job = job_, .reached = {{member, Milestone::left}}});
}

void ModelProgram::finish() {
    uint64_t highest = 0;
    for (const Seat& seat : world_) {
        if (ranks_.contains(seat.member)) highest = std::max(highest, ranks_.at(seat.member).page.calls.load());
    }
    if (!total_steps_) total_steps_ = earlier_steps_ + highest;
}

void ModelProgram::step() {
    for (auto& [member, rank] : ranks_) {
        if (rank.is_stalled) continue;
        if (behaviour_.works_on && (rank.state == State::crossing || rank.state == State::left)) {
            ++rank.activity;
            continue;
        }
        if (rank.state == State::left) rank.agent->exit(job_, member, 0);
        if (rank.state != State::starting) continue;
        if (rank.role == Role::founder && std::ssize(world_) == behaviour_.crashes_at) {
            rank.agent->exit(job_, member, 128 + SIGSEGV);
            continue;
        }
        rank.state = State::ready;
        const bool is_first = rank.role == Role::founder;
        if (behaviour_.listens) rank.agent->send(GroupListens{job_, rank.group});
        rank.agent->send(
            MemberReports{.job = job_, .reached = {{member, is_first ? Milestone::entered_mpi : Milestone::ready}}});
        if (rank.role == Role::trial) rank.agent->exit(job_, member, 0);
    }
    if (epoch_ < 0) {
        if (are_all(world_, State::ready)) enter(first_epoch_, world_);
    } else if (plan_ && !behaviour_.works_on && are_all(*plan_->before, State::crossing) &&
               are_all(*plan_->between, State::crossing) && are_all(*plan_->after, State::crossing)) {
        if (!behaviour_.syncs) earlier_steps_ += crossing_calls_.at(plan_->round) - 1;
        enter(plan_->epoch, *plan_->after);
    } else if (are_all(world_, State::finished)) {
        for (const Seat& seat : world_) ranks_.at(seat.member).agent->exit(job_, seat.member, 0);
    } else {
        behaviour_.syncs ? call_sync() : compute();
    }
    is_stepping_ = std::ranges::any_of(ranks_, [](const auto& rank) { return rank.second.state != State::gone; });
    const int useful = std::min(static_cast<int>(world_.size()), behaviour_.scales_to);
    if (is_stepping_) network_.after(behaviour_.step / useful, [this] { step(); });
}

void ModelProgram::compute() {
    uint64_t slowest = UINT64_MAX;
    for (const Seat& seat : world_) slowest = std::min(slowest, ranks_.at(seat.member).page.calls.load());
    for (const Seat& seat : world_) {
        Rank& rank = ranks_.at(seat.member);
        // A long delay makes this rank miss the beat, so that counters differ when they are held.
        if (rank.state != State::computing || rank.is_stalled || rank.page.calls > slowest || network_.delay() > 50ms) {
            continue;
        }
        call_should_resize(rank);
    }
    Rank& first = ranks_.at(world_.front().member);
    if (first.state == State::computing && !first.is_stalled && !first.page.resize_pending() &&
        network_.now() >= last_count_ + 250ms) {
        last_count_ = network_.now();
        first.agent->send(StepsCounted{job_, epoch_, first.page.calls, network_.now() - epoch_began_});
    }
}

void ModelProgram::call_sync() {
    if (!are_all(world_, State::computing)) return;
    Rank& first = ranks_.at(world_.front().member);
    if (total_steps_) {
        for (const Seat& seat : world_) call_should_resize(ranks_.at(seat.member));
    } else if (first.page.resize_pending()) {
        first.state = State::waiting;
        has_arrived_in_sync_ = true;
        first.agent->arrive(job_, first.member, link::Arrive::in_sync);
    }
}

void ModelProgram::call_should_resize(Rank& rank) {
    if (total_steps_ && earlier_steps_ + rank.page.calls >= *total_steps_) {
        rank.state = State::finished;
        for (const Milestone milestone : {Milestone::finished, Milestone::finalizing}) {
            rank.agent->send(MemberReports{.job = job_, .reached = {{rank.member, milestone}}});
        }
    } else if (++rank.page.calls > rank.page.limit) {
        rank.state = State::waiting;
        rank.agent->arrive(job_, rank.member, rank.page.calls);
    }
}

bool ModelProgram::are_all(const Seats& seats, State state) const {
    return std::ranges::all_of(seats, [&](const Seat& seat) {
        const auto rank = ranks_.find(seat.member);
        return rank != ranks_.end() && rank->second.state == state && !rank->second.is_stalled;
    });
}

void ModelProgram::enter(int epoch, Seats world) {
    epoch_ = epoch;
    epoch_began_ = network_.now();
    world_ = std::move(world);
    plan_.reset();
    for (const Seat& seat : world_) {
        Rank& rank = ranks_.at(seat.member);
        rank.state = State::computing;
        rank.page.calls = 0;
        rank.page.limit = link::Page::open;
        rank.agent->send(MemberReports{.job = job_,
                                       .epoch = epoch,
                                       .running = {seat.member},
                                       .slowest_stayer = {.renew = behaviour_.pause},
                                       .slowest_newcomer = {.renew = behaviour_.pause}});
    }
    for (auto& [member, rank] : ranks_) {
        if (rank.state != State::crossing) continue;
        rank.state = State::left;
        rank.agent->send(MemberReports{.job = job_, .reached = {{member, Milestone::left}}});
    }
}

}  // namespace ductile::sim
