#include "client/session/session.hpp"

#include <sys/socket.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "client/api/api_guard.hpp"
#include "client/data/tracked_data.hpp"
#include "client/elf/mpi_library.hpp"
#include "client/handles/in_flight.hpp"
#include "client/mpi_hooks.hpp"
#include "client/saved/saved_data.hpp"
#include "client/session/agreed_call.hpp"
#include "client/session/input_position.hpp"
#include "client/session/tuning.hpp"

namespace ductile::client {
namespace {

using Moment = link::InputRead::Moment;

/// Never destroyed: other threads and exit handlers may use it to the last.
std::atomic<Session*> instance{nullptr};

void refuse_programs_own_init() {
    int is_initialised = 0;
    PMPI_Initialized(&is_initialised);
    if (is_initialised == 0) return;
    end_job(
        "the program has called MPI_Init itself; call ductile_init in its place, and use MPI only from the first "
        "ductile_next_epoch on");
}

}  // namespace

void Session::create(int thread_level) {
    if (instance != nullptr) throw InputError("it has been called before; a process calls it once");
    constexpr std::array levels{MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE};
    if (std::ranges::find(levels, thread_level) == levels.end()) {
        throw InputError(std::to_string(thread_level) + " is not a thread level; pass MPI_THREAD_SINGLE or the like");
    }
    instance = or_end_job([thread_level] { return new Session(thread_level); });
}

Session::Session(int thread_level) : thread_level_(thread_level), agent_(AgentLink::connect()) {
    mpi_library();
    refuse_programs_own_init();
    if (agent_ == nullptr) {
        own_events_ = link::socket_pair(SOCK_SEQPACKET);
        return;
    }
    // Before the program takes any memory: the node is full of its ranks.
    if (agent_->welcome().role == link::Role::trial) run_trial(*agent_, thread_level_);
    self_ = agent_->welcome().self;
    clock_origin_ = agent_->welcome().clock_origin;
}

Session& Session::get() {
    if (instance == nullptr) throw InputError("call ductile_init first");
    return *instance;
}

bool Session::is_mpi_up() {
    return instance != nullptr && instance.load()->phase_ >= Phase::computing &&
           instance.load()->phase_ <= Phase::finished;
}

void Session::set_phase(Phase phase) {
    phase_ = phase;
    link::Page* page = agent_ == nullptr ? &own_page_ : &agent_->page();
    counting_page = phase == Phase::computing && !witness_ && !is_exchanging() ? page : nullptr;
}

void Session::require_started() const {
    if (epoch_ < 0) throw InputError("no epoch has begun; call ductile_next_epoch first");
}

void Session::require_membership() const {
    if (phase_ == Phase::finalized) throw InputError("ductile_finalize has been called");
    if (phase_ == Phase::left) throw InputError("this rank has left the job; see ductile_has_left");
}

void Session::require_mpi() const {
    require_membership();
    require_started();
}

bool Session::next_epoch() {
    switch (phase_) {
        case Phase::before_first_epoch:
            refuse_programs_own_init();
            return or_end_job([this] {
                if (agent_ == nullptr) {
                    begin_alone();
                    return true;
                }
                const auto make = agent_->welcome().hands_over ? make_handover : make_in_place;
                crossing_ = make(*agent_, communicators_, thread_level_);
                if (agent_->welcome().role != link::Role::founder) {
                    plan_ = crossing_->rehearse_and_wait();
                    arrived_ = monotonic_now();
                    note_fixed_heap();
                    return cross();
                }
                found();
                return true;
            });
        case Phase::agreed:
            return or_end_job([this] {
                if (is_suspended_) return suspend();
                return postponed_round_ && !vet_at_last() ? go_on() : cross();
            });
        case Phase::computing:
            review_data();
            if (witness_) or_end_job([this] { witness_->finish(); });
            set_phase(Phase::finished);
            if (agent_ != nullptr) or_end_job([this] { agent_->tell(link::Finished{}); });
            return false;
        case Phase::finalized:
            throw InputError("ductile_finalize has been called");
        default:
            return false;
    }
}

void Session::begin_alone() {
    init_mpi(thread_level_);
    int size = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &self_.id);
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    link::Roster roster;
    for (int rank = 0; rank < size; ++rank) roster.push_back({.id = rank});
    communicators_.open(roster, self_);
    begin_epoch(roster, {}, true);
}

void Session::found() {
    const link::Welcome& welcome = agent_->welcome();
    crossing_->enter_first_world();
    note_fixed_heap();
    const link::Running times = welcome.restores ? restore_snapshot(*agent_, communicators_) : link::Running{};
    if (welcome.roster.front().id == self_.id) {
        welcome.restores ? take_over_input(*agent_) : report_input_position(*agent_, Moment::first_epoch);
    }
    epoch_ = welcome.first_epoch - 1;
    begin_epoch(welcome.roster, times, !welcome.restores);
}

bool Session::suspend() {
    leave_peers();
    give_up_data();
    crossing_->suspend(epoch_);
    has_left_ = true;
    set_phase(Phase::left);
    return false;
}

bool Session::vet_at_last() {
    const InFlight left = messages_in_flight(communicators_, Occasion::end_of_epoch);
    if (!left.cause.empty() && !left.can_be_received) throw Error(left.cause);
    const link::Delivery answer = agent_->await(link::Vetted{*std::exchange(postponed_round_, {}), left.cause});
    if (!answer.packet.is<link::Pass>()) {
        plan_ = AgentLink::expect<link::Cross>(answer);
        return true;
    }
    if (knows_it_leaves_) {
        throw Error("this rank has been told that it leaves, but the resize was then dropped" +
                    (left.cause.empty() ? "" : ": " + left.cause));
    }
    owes_receives_ = owes_receives_ || !left.cause.empty();
    return false;
}

bool Session::go_on() {
    // Not the old number, since a program may set itself up in epoch 0.
    epoch_ = std::exchange(plan_, std::nullopt)->epoch;
    previous_roster_ = communicators_.roster();
    is_fresh_ = false;
    repeats_ = 0;
    agent_->page().stage = link::Stage::computing;
    set_phase(Phase::computing);
    return true;
}

bool Session::cross() {
    leave_peers();
    owes_receives_ = false;
    const link::Cross plan = *std::exchange(plan_, std::nullopt);
    if (phase_ == Phase::agreed) {
        agent_->page().stage = link::Stage::arrived;
        const std::string loss = messages_in_flight(communicators_, Occasion::end_of_epoch).cause;
        if (!loss.empty()) throw Error(loss);
    }
    const bool passes_input = agent_->welcome().hands_over || plan.before.front().id != plan.after.front().id;
    if (passes_input && epoch_ >= 0 && plan.before.front().id == self_.id)
        report_input_position(*agent_, Moment::leaving);
    const std::optional<link::Running> times = crossing_->cross(plan, monotonic_now() - arrived_);
    if (!times) {
        has_left_ = true;
        set_phase(Phase::left);
        return false;
    }
    if (passes_input && plan.after.front().id == self_.id) take_over_input(*agent_);
    epoch_ = plan.epoch - 1;
    previous_roster_ = plan.before;
    begin_epoch(plan.after, *times, false);
    return true;
}

void Session::begin_epoch(const link::Roster& roster, const link::Running& times, bool is_fresh) {
    ++epoch_;
    is_fresh_ = is_fresh;
    repeats_ = 0;
    if (agent_ != nullptr) {
        if (!witness_) witness_ = Witness::create(agent_->page(), group_name());
        if (witness_) witness_->begin_epoch(communicators_.own_world(), epoch_);
    }
    set_phase(Phase::computing);
    enter_data_epoch(roster, self_, is_fresh, [] {
        get().require_mpi();
        return get().communicators_.own_group();
    });
    if (crossing_) crossing_->begin_epoch(times);
}

bool Session::should_resize() {
    require_mpi();
    if (phase_ != Phase::computing) return repeat_agreement();
    if (is_exchanging()) {
        peers().refuse_abandoned_exchange();
        peers().note_step();
        return put_off_resize();
    }
    review_data();
    if (witness_) return or_end_job([this] { return witness_->step() && agree(arrive(1)); });
    return or_end_job([this] { return agree(arrive(agent_->page().calls)); });
}

bool Session::resize_pending() const {
    if (agent_ == nullptr || is_over()) return false;
    if (phase_ == Phase::computing && witness_) witness_->poll();
    return agent_->page().resize_pending();
}

bool Session::sync() {
    require_mpi();
    if (phase_ != Phase::computing) return repeat_agreement();
    if (peers_) peers_->refuse_abandoned_exchange();
    return or_end_job([this] {
        announce_data_once();
        review_data();
        if (witness_) witness_->step();
        // This is also the barrier, after which rank 0 may speak for all.
        MPI_Comm comm = communicators_.own_world();
        int answer = agent_ != nullptr && agent_->page().resize_pending() ? 1 : 0;
        check_mpi(MPI_Allreduce(MPI_IN_PLACE, &answer, 1, MPI_INT, MPI_MAX, comm), "MPI_Allreduce");
        if (answer == 0) return false;
        if (is_exchanging()) return put_off_resize();

        int rank = 0;
        MPI_Comm_rank(comm, &rank);
        arrived_ = monotonic_now();
        std::string order;
        if (rank == 0) binary::write(order, arrive(link::Arrive::in_sync));
        int length = narrow<int>(order.size());
        check_mpi(MPI_Bcast(&length, 1, MPI_INT, 0, comm), "MPI_Bcast");
        order.resize(static_cast<size_t>(length));
        check_mpi(MPI_Bcast(order.data(), length, MPI_BYTE, 0, comm), "MPI_Bcast");
        std::string_view bytes = order;
        return agree(binary::read<std::optional<link::Vet>>(bytes));
    });
}

std::optional<link::Vet> Session::arrive(uint64_t call) {
    arrived_ = monotonic_now();
    // Other ranks may reach this call only once MPI has sent off what this one has handed to it.
    const auto make_progress = [comm = communicators_.own_world()] {
        int has_come = 0;
        PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &has_come, MPI_STATUS_IGNORE);
    };
    const link::Delivery answer = agent_->await(link::Arrive{.call = call}, make_progress);
    if (answer.packet.is<link::Pass>()) return std::nullopt;
    return AgentLink::expect<link::Vet>(answer);
}

bool Session::agree(const std::optional<link::Vet>& order_to_vet) {
    put_off_since_.reset();
    if (!order_to_vet) return false;
    const Verdict verdict = vet(*order_to_vet, communicators_, agent_->welcome());
    if (verdict.is_postponed) {
        postponed_round_ = order_to_vet->round;
        plan_ = order_to_vet->plan;
    } else if (!obey(agent_->await(link::Vetted{order_to_vet->round, verdict.obstacle}))) {
        drop_saved();
        return false;
    }
    agent_->page().stage = link::Stage::stopped;
    set_phase(Phase::agreed);
    return true;
}

bool Session::obey(link::Delivery answer) {
    if (answer.packet.is<link::Pass>()) return false;
    if (const auto order = answer.packet.as<link::TakeSnapshot>()) {
        if (roster().front().id == self_.id) report_input_position(*agent_, Moment::snapshot);
        Descriptor prepared = answer.descriptors.empty() ? Descriptor() : std::move(answer.descriptors.front());
        is_suspended_ = take_snapshot(*agent_, *order, std::move(prepared));
        return is_suspended_;
    }
    plan_ = AgentLink::expect<link::Cross>(answer);
    return true;
}

bool Session::is_leaving() {
    const bool is_planned = plan_ && (agent_->welcome().hands_over || rank_in(plan_->after, self_.id) == MPI_UNDEFINED);
    if (is_planned) knows_it_leaves_ = true;
    return has_left_ || is_suspended_ || is_planned;
}

bool Session::repeat_agreement() {
    if (phase_ != Phase::agreed) return false;
    // Nested loops ask once each on their way out; a program that asks this often is not listening.
    constexpr int most_repeats = 100;
    if (++repeats_ <= most_repeats) return true;
    end_job(
        "the program has been told " + std::to_string(most_repeats) +
        " times to resize, and goes on; when ductile_should_resize or ductile_sync gives 1, leave the loop and call "
        "ductile_next_epoch");
}

void Session::finalize() {
    if (phase_ == Phase::finalized) throw InputError("it has been called before; a process calls it once");
    if (phase_ == Phase::agreed) {
        end_job(
            "the program called ductile_finalize in the middle of a resize; when ductile_should_resize or ductile_sync "
            "gives 1, call ductile_next_epoch");
    }
    if (phase_ == Phase::computing) next_epoch();
    or_end_job([this] {
        forget_data();
        if (phase_ != Phase::finished) return;
        leave_peers();
        if (owes_receives_) {
            const std::string cause = messages_in_flight(communicators_, Occasion::end_of_epoch).cause;
            if (!cause.empty()) throw Error("since a resize was dropped for it, " + cause);
        }
        if (crossing_) return crossing_->finish();
        communicators_.close();
        finalize_mpi();
    });
    set_phase(Phase::finalized);
    // Wakes a thread that waits for events.
    ::shutdown(event_socket(), SHUT_RD);
}

AgentLink* Session::agent() const {
    require_membership();
    return agent_;
}

int Session::event_socket() const { return agent_ == nullptr ? own_events_.first.get() : agent_->event_socket(); }

int Session::epoch() const {
    require_started();
    return epoch_;
}

bool Session::is_fresh() const {
    require_started();
    return is_fresh_;
}

int Session::member_id() const {
    // Without an agent the id is the rank, which MPI has to tell.
    if (agent_ == nullptr) require_started();
    return self_.id;
}

int Session::previous_rank() const {
    require_started();
    return rank_in(previous_roster_, self_.id);
}

const link::Roster& Session::roster() const {
    require_mpi();
    return communicators_.roster();
}

const char* Session::group_name() const {
    return agent_ == nullptr ? "" : agent_->welcome().groups.at(static_cast<size_t>(self_.group)).c_str();
}

int Session::find_group(const char* name) const {
    if (name == nullptr || std::string_view(name) == group_name()) return self_.group;
    const std::string unknown = "there is no group \"" + std::string(name) + "\"; ";
    if (agent_ == nullptr) throw InputError(unknown + "groups are named by `ductile run --group`");
    const std::vector<std::string>& groups = agent_->welcome().groups;
    const auto found = std::ranges::find(groups, name);
    if (found == groups.end()) throw InputError(unknown + "this job has " + join(groups, ", "));
    return static_cast<int>(found - groups.begin());
}

MPI_Comm Session::group_comm(const char* group) {
    require_mpi();
    return find_group(group) == self_.group ? communicators_.lend_group() : MPI_COMM_NULL;
}

MPI_Comm Session::group_intercomm(const char* other) {
    require_mpi();
    const int group = find_group(other);
    if (group == self_.group)
        throw InputError("\"" + std::string(other) + "\" is the caller's own group; name another");
    return or_end_job([&] { return communicators_.lend_group_intercomm(group); });
}

MPI_Comm Session::newcomers_intercomm() {
    require_mpi();
    return or_end_job([this] { return communicators_.lend_newcomers_intercomm(previous_roster_); });
}

Peers& Session::peers() {
    require_mpi();
    if (agent_ == nullptr) throw InputError("there is no pool with other jobs; start them with `ductile couple`");
    return peers_ ? *peers_ : peers_.emplace(*agent_, communicators_.own_world());
}

void Session::note_exchanges() {
    set_phase(phase_);
    if (!agent_->page().resize_pending()) put_off_since_.reset();
}

bool Session::put_off_resize() {
    constexpr Duration notable_delay = std::chrono::seconds(10);
    if (!resize_pending()) {
        put_off_since_.reset();
        return false;
    }
    if (monotonic_now() - put_off_since_.value_or(Time::max()) > notable_delay) {
        put_off_since_.reset();
        warn("long exchange",
             "a resize or snapshot waits for a ductile_should_resize or ductile_sync outside the exchange with " +
                 peers_.value().any_in_exchange()->name.familiar);
    }
    if (!put_off_since_) put_off_since_ = monotonic_now();
    return false;
}

void Session::leave_peers() {
    if (peers_) peers_->close();
    peers_.reset();
}

}  // namespace ductile::client
