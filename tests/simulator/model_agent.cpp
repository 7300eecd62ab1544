#include "model_agent.hpp"

#include <fmt/core.h>

#include <csignal>
#include <set>
#include <utility>

namespace ductile::sim {

ModelAgent::ModelAgent(Network& network, std::map<JobId, ModelProgram>& programs, ModelStore::Peers& peers,
                       const AgentHello& hello)
    : network_(network),
      programs_(programs),
      node_(hello.name),
      slots_(hello.slots),
      link_(network.connect({hello.name, [this](const Packet& packet) { receive(packet); }, [this] { die(); }})),
      store_(network, peers, link_) {
    send(hello);
}

void ModelAgent::arrive(JobId job, MemberId member, uint64_t call) {
    deliver(job, jobs_.at(job).gate.arrive(member, call));
}

void ModelAgent::vetted(JobId job, MemberId member, link::Round round) {
    deliver(job, jobs_.at(job).gate.vetted(member, round, programs_.at(job).behaviour().obstacle));
}

void ModelAgent::exit(JobId job, MemberId member, int status, bool was_closed) {
    const auto entry = jobs_.at(job).ranks.extract(member);
    if (!entry) return;
    jobs_.at(job).gate.forget(member);
    entry.mapped()->state = Rank::State::gone;
    if (jobs_.at(job).passive) {
        return send(MemberReports{
            .job = job,
            .exited = {{member, status, status > 128 ? status - 128 : 0, MpiState::unused, "", was_closed}}});
    }
    if (status == 0) send(MemberReports{.job = job, .reached = {{member, Milestone::finalized}}});
    send(MemberReports{.job = job,
                       .exited = {{member, status, status > 128 ? status - 128 : 0,
                                   status == 0 ? MpiState::finalized : MpiState::initialized, "", was_closed}}});
}

void ModelAgent::receive(const Packet& packet) {
    if (const auto accepted = packet.as<AgentAccepted>()) {
        node_ = accepted->node;
        store_.open(node_);
        node_ == "dawdler" ? network_.after(std::chrono::seconds(2), [this] { send(NodePrepared{}); })
                           : send(NodePrepared{});
    } else if (packet.is<Dismiss>()) {
        network_.close(link_);
        die();
    } else if (const auto open = packet.as<OpenJob>()) {
        require(!jobs_.contains(open->job), fmt::format("job {} is opened twice on {}", open->job, node_));
        jobs_[open->job].oversubscribes = open->spec.oversubscribe;
        jobs_[open->job].mode = open->spec.mode;
        jobs_[open->job].first_epoch = open->epoch;
        if (open->spec.activation != Activation::mpi || open->spec.mode == Mode::restart) {
            jobs_[open->job].passive.emplace(*this, programs_.at(open->job), jobs_[open->job].ranks,
                                             jobs_[open->job].plan, *open);
        }
    }
    if (const auto order = packet.as<TakeStacks>(); order && jobs_.contains(order->job)) take_stacks(*order);
    store_.receive(packet);
    keep_world(packet);
    packet.dispatch<StartMembers, KillMember, CloseJob, Hold, Limit, Vet, Commit, Release, Inspect, PrepareSnapshot,
                    HoldForSnapshot, SaveSnapshot, EndSnapshot>([&](const auto& order) {
        const auto job = jobs_.find(order.job);
        if (job == jobs_.end() || (job->second.passive && job->second.passive->receive(packet))) return;
        handle(order, job->second);
    });
}

/// A world that differs from the coordinator's throws, and so fails the run.
void ModelAgent::keep_world(const Packet& packet) {
    const auto job_of = [this](const auto& order) {
        return order && jobs_.contains(order->job) ? &jobs_.at(order->job) : nullptr;
    };
    if (const auto start = packet.as<StartMembers>(); Job* job = job_of(start)) {
        if (start->role == Role::founder) job->seats = share(start->seats);
    }
    if (const auto world = packet.as<PresentWorld>(); Job* job = job_of(world)) job->seats = share(world->seats);
    if (const auto hold = packet.as<Hold>(); Job* job = job_of(hold))
        job->plan = apply_hold(*hold, job->seats, job->mode);
    if (Job* job = job_of(packet.as<Commit>())) job->seats = job->plan.after;
}

void ModelAgent::handle(const StartMembers& order, Job& job) {
    for (const Seat& seat : order.seats) {
        if (seat.node != node_) continue;
        job.ranks[seat.member] = &programs_.at(order.job).start(order, seat, job.first_epoch, *this);
        send(MemberReports{.job = order.job, .started = {{seat.member, 1000 * order.job + seat.member}}});
    }
    int running = 0;
    for (const auto& [id, other] : jobs_) {
        std::set<MemberId> identities;
        for (const auto& [member, rank] : other.ranks) {
            if (!programs_.at(id).slot_sharers().contains(member)) identities.insert(rank->identity);
        }
        running += static_cast<int>(identities.size());
    }
    require(job.oversubscribes || running <= slots_,
            fmt::format("a slot is granted twice: {} runs {} processes in {} slots", node_, running, slots_));
}

void ModelAgent::take_stacks(const TakeStacks& order) {
    StacksTaken taken{order.job, order.survey};
    for (const auto& [member, rank] : jobs_.at(order.job).ranks) {
        taken.stacks.push_back({{member}, rank->page.calls.load(), {rank->is_stalled ? "main" : "MPI_Allreduce"}});
    }
    network_.after(order.watch, [this, taken] { send(taken); });
}

void ModelAgent::handle(const KillMember& order, Job& /*job*/) {
    network_.after(network_.delay(), [this, order] {
        if (jobs_.contains(order.job)) exit(order.job, order.member, 128 + SIGKILL);
    });
}

void ModelAgent::handle(const CloseJob& order, Job& job) {
    if (const auto& exchanges = programs_.at(order.job).behaviour().exchanges; !exchanges.empty())
        send(link::ExchangesOpen{.job = order.job, .couplings = exchanges});
    while (!job.ranks.empty()) exit(order.job, job.ranks.begin()->first, 128 + SIGTERM, order.relaunches);
    jobs_.erase(order.job);
    send(JobClosed{order.job});
}

void ModelAgent::handle(const Hold& order, Job& job) {
    require(job.saving.unsaved == 0, fmt::format("{} is held for a resize in the middle of a snapshot", node_));
    std::map<MemberId, link::Page*> pages;
    for (const Seat& seat : *job.plan.before) {
        if (job.ranks.contains(seat.member)) pages[seat.member] = &job.ranks.at(seat.member)->page;
    }
    const auto round = link::Round::of_resize(order.round);
    send(Held{order.job, round, job.gate.hold(round, std::move(pages))});
}

void ModelAgent::handle(const Limit& order, Job& job) { deliver(order.job, job.gate.limit(order.round, order.calls)); }

void ModelAgent::handle(const Vet& order, Job& job) { deliver(order.job, job.gate.vet(order.round)); }

void ModelAgent::handle(const Commit& order, Job& job) {
    require(job.gate.is_undecided(link::Round::of_resize(order.round)),
            fmt::format("{} is told to commit a round that is not held", node_));
    deliver(order.job, job.gate.commit(link::Round::of_resize(order.round)));
    Seats seats = *job.plan.after;
    seats.insert(seats.end(), job.plan.between->begin(), job.plan.between->end());
    for (const Seat& seat : seats) {
        if (!job.ranks.contains(seat.member)) continue;
        const Rank::State state = job.ranks.at(seat.member)->state;
        require(state != Rank::State::starting, "a resize is committed before a newcomer is ready");
        if (state == Rank::State::ready) programs_.at(order.job).cross(seat.member, job.plan);
    }
}

void ModelAgent::handle(const Release& order, Job& job) {
    deliver(order.job, job.gate.release(link::Round::of_resize(order.round)));
}

void ModelAgent::handle(const Inspect& order, Job& job) {
    Inspection inspection{.job = order.job};
    for (const auto& [member, rank] : job.ranks) {
        Whereabouts found{member, 1, "computing", rank->activity};
        if (rank->is_stalled) found = {member, 0, "stopped by a signal"};
        inspection.members.push_back(found);
    }
    send(inspection);
}

void ModelAgent::handle(const PrepareSnapshot& order, Job& /*job*/) { send(SnapshotPrepared{order.job, order.number}); }

void ModelAgent::handle(const HoldForSnapshot& order, Job& job) {
    require(!job.gate.is_undecided(job.gate.round()), fmt::format("{} is held for a snapshot during a round", node_));
    job.saving = {.report = {order.job, order.number, order.ranks}, .unsaved = order.ranks.size()};
    std::map<MemberId, link::Page*> pages;
    for (SavedRank& rank : job.saving.report.ranks) {
        if (!job.ranks.contains(rank.member)) continue;
        pages[rank.member] = &job.ranks.at(rank.member)->page;
        rank.constants = programs_.at(order.job).constants_of(rank.member, order.number);
    }
    const auto round = link::Round::of_snapshot(order.number);
    send(Held{order.job, round, job.gate.hold(round, std::move(pages))});
}

void ModelAgent::handle(const SaveSnapshot& order, Job& job) {
    job.saving.awaits_verdict = order.awaits_verdict;
    deliver(order.job, job.gate.commit(link::Round::of_snapshot(order.number)));
}

void ModelAgent::save(JobId id, MemberId member) {
    Saving& saving = jobs_.at(id).saving;
    saving.report.call = programs_.at(id).save(member, saving.report.number);
    saving.saved.push_back(member);
    if (!saving.awaits_verdict) programs_.at(id).pass(member);
    if (!programs_.at(id).behaviour().saves || --saving.unsaved > 0) return;
    store_.add(id, pieces_of(saving.report.ranks, saving.report.number));
    send(saving.report);
}

void ModelAgent::handle(const EndSnapshot& order, Job& job) {
    if (order.number != job.saving.report.number) return;
    deliver(order.job, job.gate.release(link::Round::of_snapshot(order.number)));
    const Saving saving = std::exchange(job.saving, {});
    for (const MemberId member : saving.saved) {
        if (!saving.awaits_verdict || !job.ranks.contains(member)) continue;
        order.suspends ? programs_.at(order.job).leave(member) : programs_.at(order.job).pass(member);
    }
}

void ModelAgent::deliver(JobId id, const link::Gate::Answers& answers) {
    for (const MemberId member : answers.pass) programs_.at(id).pass(member);
    for (const MemberId member : answers.cross) {
        jobs_.at(id).gate.round().purpose == link::Round::Purpose::snapshot
            ? save(id, member)
            : programs_.at(id).cross(member, jobs_.at(id).plan);
    }
    const link::Round round = jobs_.at(id).gate.round();
    if (answers.arrived) send(Arrived{id, round, *answers.arrived});
    if (answers.vetted) send(Vetted{id, round, *answers.vetted});
    for (const MemberId member : answers.vet) programs_.at(id).vet(member, round);
}

void ModelAgent::die() {
    is_alive_ = false;
    store_.close();
    for (auto& [id, job] : jobs_) {
        for (const auto& [member, rank] : job.ranks) rank->state = Rank::State::gone;
    }
    jobs_.clear();
}

}  // namespace ductile::sim
