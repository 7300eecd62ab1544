#include "client/verifying/witness.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <thread>
#include <utility>

#include "base/binary.hpp"
#include "base/duration.hpp"
#include "base/error.hpp"
#include "client/open_streams.hpp"
#include "client/renewal/environment.hpp"
#include "client/verifying/sampling.hpp"
#include "snapshot/piece.hpp"

namespace ductile::client {
namespace {

/// Moves every clock that a program may read: those of whole seconds, and those of processor time.
void lose_time() {
    for (const Time end = monotonic_now() + std::chrono::milliseconds(30); monotonic_now() < end;) {
    }
    std::this_thread::sleep_for(std::chrono::seconds(1));
}

}  // namespace

bool is_being_verified() { return variable(snapshot::verify_variable).has_value(); }

std::unique_ptr<Witness> Witness::create(const link::Page& page, std::string group) {
    if (!is_being_verified()) return nullptr;
    MPI_Comm parent = MPI_COMM_NULL;
    PMPI_Comm_get_parent(&parent);
    return parent == MPI_COMM_NULL ? std::make_unique<Witness>(page, std::move(group)) : nullptr;
}

Witness::Witness(const link::Page& page, std::string group)
    : page_(page), group_(std::move(group)), folder_(variable(snapshot::verify_variable).value_or("")) {
    const snapshot::MappedFile script(open_unwatched(snapshot::script_path(folder_), O_RDONLY).get());
    std::string_view bytes = script.bytes();
    script_ = binary::read<snapshot::Script>(bytes);
}

void Witness::begin_epoch(MPI_Comm world, int epoch) {
    world_ = world;
    epoch_ = static_cast<size_t>(epoch);
    has_waited_ = false;
    PMPI_Comm_rank(world, &rank_);
    PMPI_Comm_size(world, &size_);
    const Descriptor file = open_unwatched(snapshot::status_path(folder_, rank_), O_RDWR);
    void* const mapping = ::mmap(nullptr, sizeof *status_, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (mapping == MAP_FAILED) throw_errno("cannot map a file in " + folder_);
    status_ = static_cast<snapshot::RankStatus*>(mapping);
    *status_ = {.state = State::computing, .epoch = epoch};
    if (epoch_ > 0 && epoch_ <= script_.crossings.size()) {
        status_->step = script_.crossings[epoch_ - 1] - (script_.repeats_step ? 1 : 0);
    }
    show(State::computing);
}

bool Witness::step() {
    if (script_.polling_rank) return page_.resize_pending();
    const snapshot::Step step = ++status_->step;
    show_progress();
    if (is_at_crossing(step)) {
        await_crossing(true);
        return true;
    }
    if (step == script_.pause) lose_time();
    if (std::ranges::binary_search(script_.samples, step)) sample(step);
    if (step == script_.stop) await_end();
    return false;
}

void Witness::poll() {
    const uint64_t polls = ++std::atomic_ref(status_->polls);
    show_progress();
    if (script_.polling_rank != rank_) return;
    if (polls == script_.pause) lose_time();
    if (is_at_crossing(polls)) await_crossing(false);
}

void Witness::finish() {
    if (std::ranges::binary_search(script_.samples, snapshot::at_end)) sample(snapshot::at_end);
    show(State::finished);
}

// The command may be on another host.
void Witness::show(State state) {
    status_->state = state;
    ::msync(status_, sizeof *status_, MS_SYNC);
}

void Witness::show_progress() {
    const int64_t second = std::chrono::duration_cast<std::chrono::seconds>(monotonic_now()).count();
    const int64_t before = shown_second_.exchange(second);
    if (before != 0 && before != second) ::msync(status_, sizeof *status_, MS_SYNC);
}

bool Witness::is_at_crossing(snapshot::Step step) {
    return epoch_ < script_.crossings.size() && step == script_.crossings[epoch_] && !has_waited_.exchange(true);
}

// The deadline of these two waits is the command's, which ends the job.
void Witness::await_crossing(bool may_use_mpi) {
    show(State::waiting);
    while (!page_.resize_pending()) idle(may_use_mpi);
    show(State::computing);
}

void Witness::await_end() {
    flush_open_streams();
    // A handler of the program's might write more.
    static_cast<void>(std::signal(SIGINT, SIG_DFL));
    show(State::stopped);
    while (true) idle(true);
}

// Other ranks may get here only once MPI has sent off what this one has handed to it.
void Witness::idle(bool may_use_mpi) const {
    int has_come = 0;
    if (may_use_mpi) PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world_, &has_come, MPI_STATUS_IGNORE);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

void Witness::sample(snapshot::Step step) {
    show(State::sampling);
    write_sample(snapshot::sample_path(folder_, step, rank_), {.group = group_, .size = size_}, script_.own_folder,
                 step != snapshot::at_end);
    show(State::computing);
}

}  // namespace ductile::client
