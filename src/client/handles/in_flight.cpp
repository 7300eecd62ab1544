#include "client/handles/in_flight.hpp"

#include <climits>
#include <utility>

#include "base/countdown.hpp"
#include "base/duration.hpp"
#include "base/text.hpp"
#include "client/api/api_guard.hpp"
#include "client/handles/call_redirection.hpp"
#include "client/handles/handle_registry.hpp"
#include "client/handles/interceptors.hpp"
#include "client/handles/traffic.hpp"

// The count says how many messages are in flight, wherever they are. Only then do the ranks look for them, until each
// has turned up in an open receive or one has turned up elsewhere.

namespace ductile::client {
namespace {

/// For the next message to turn up. One whose communicator has been freed never does.
constexpr Duration patience_with_messages = std::chrono::seconds(2);
/// Where there is no count to say that one must.
constexpr int looks_without_count = 3;

/// One rank's findings, or their sum over all ranks.
struct Findings {
    int64_t in_flight = 0;
    int64_t matched = 0;  ///< Of those, the ones that are known to be in an open receive.
    int64_t ranks_without_count = 0;
    int64_t ranks_with_cause = 0;
    int64_t ranks_with_loss = 0;  ///< They know of more than messages that can still be received.
    int64_t ranks_out_of_patience = 0;
};

Findings sum_over_ranks(Findings findings, MPI_Comm world) {
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, &findings, sizeof findings / sizeof(int64_t), MPI_INT64_T, MPI_SUM, world),
              "MPI_Allreduce");
    return findings;
}

int own_rank(MPI_Comm world) {
    int rank = 0;
    PMPI_Comm_rank(world, &rank);
    return rank;
}

/// That of the lowest rank which has one.
std::string first_cause(std::string cause, MPI_Comm world) {
    int root = cause.empty() ? INT_MAX : own_rank(world);
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, &root, 1, MPI_INT, MPI_MIN, world), "MPI_Allreduce");
    constexpr int room = 256;
    cause.resize(room);
    check_mpi(MPI_Bcast(cause.data(), room, MPI_CHAR, root, world), "MPI_Bcast");
    return cause.substr(0, cause.find('\0'));
}

/// One look at this rank's requests and communicators.
class Inspection {
public:
    Inspection(const Communicators& communicators, Occasion occasion)
        : occasion_(occasion), rank_(own_rank(MPI_COMM_WORLD)), comms_(communicators.lent()) {
        comms_.insert(comms_.end(), {MPI_COMM_WORLD, MPI_COMM_SELF});
        lasting_comms_ = comms_.size();
        findings_.in_flight = traffic.balance() + traffic.discarded().count;
        findings_.ranks_without_count = traffic.is_exact() ? 0 : 1;
        // Otherwise the registry may hold handles that were freed out of its sight.
        if (traffic.is_exact()) read_registry();
    }

    /// Asks MPI which messages have come.
    void search() {
        for (const auto& entry : receives_) examine(entry);
        if (const auto& envelope = traffic.discarded().latest; envelope && cause_.empty()) {
            cause_ = "the receive for " + describe(*envelope) + " was cancelled or freed after it had matched";
        }
        // The program's own communicators go first, as a message there is the worse news.
        for (size_t at = comms_.size(); at-- > 0 && cause_.empty();) {
            MPI_Status status{};
            int has_come = 0;
            PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comms_[at], &has_come, &status);
            if (has_come == 0) continue;
            cause_ = describe({comms_[at], status.MPI_SOURCE, status.MPI_TAG}) + " has not been received";
            can_be_received_ = at < lasting_comms_ || occasion_ != Occasion::end_of_epoch;
        }
    }

    Findings findings(bool is_out_of_patience) const {
        Findings findings = findings_;
        findings.ranks_with_cause = cause_.empty() ? 0 : 1;
        findings.ranks_with_loss = (!cause_.empty() && !can_be_received_) || traffic.has_freed_message() ? 1 : 0;
        findings.ranks_out_of_patience = is_out_of_patience ? 1 : 0;
        return findings;
    }
    const std::string& cause() const { return cause_; }

private:
    static std::string origin_of(const Operation& operation) {
        return "MPI_" + std::string(interceptors()[operation.function].name);
    }

    void read_registry() {
        std::vector<MPI_Comm> made;
        bool is_making_comm = false;
        for (const auto& entry : handle_registry().live()) {
            if (entry.handle.kind == HandleKind::comm) made.push_back(from_word<MPI_Comm>(entry.handle.value));
            if (entry.operation.is_open_receive()) receives_.push_back(entry);
            if (entry.operation.kind != Operation::Kind::other || !entry.operation.is_active) continue;
            is_making_comm = is_making_comm || origin_of(entry.operation).starts_with("MPI_Comm_idup");
            if (occasion_ == Occasion::resize) continue;
            cause_ = "rank " + std::to_string(rank_) + " has not waited for its " + origin_of(entry.operation);
        }
        findings_.in_flight += std::ssize(receives_);
        // A communicator from MPI_Comm_idup may not be used until that has finished.
        if (is_making_comm) return;
        std::ranges::copy_if(made, std::back_inserter(comms_), [](MPI_Comm comm) { return traffic.is_counted(comm); });
    }

    void examine(const HandleTable::Entry& receive) {
        std::string cause;
        if (receive.handle.kind == HandleKind::message) {
            cause = "rank " + std::to_string(rank_) + " has not received the message from its " +
                    origin_of(receive.operation);
        } else {
            const auto status = traffic.may_examine_requests() ? status_of(receive.handle.value) : std::nullopt;
            if (!status) return;
            if (occasion_ != Occasion::resize && cause_.empty()) {
                cause = describe({receive.operation.comm, status->MPI_SOURCE, status->MPI_TAG}) + " is in an " +
                        origin_of(receive.operation) + " that has not been waited for";
            }
        }
        ++findings_.matched;
        if (occasion_ != Occasion::resize && cause_.empty()) cause_ = cause;
    }

    /// Ranks are those of MPI_COMM_WORLD.
    std::string describe(const Envelope& envelope) const {
        std::string sender = "rank " + std::to_string(envelope.source) + " of a freed communicator";
        if (std::ranges::find(comms_, envelope.comm) != comms_.end()) {
            MPI_Group peers = peer_group(envelope.comm);
            int size = 0;
            PMPI_Group_size(peers, &size);
            // MPICH leaves the status of an MPI_Isendrecv unset.
            const int source = envelope.source >= 0 && envelope.source < size ? envelope.source : MPI_PROC_NULL;
            const int rank = world_ranks(peers, {source})[0];
            sender = rank < 0 ? "another rank" : "rank " + std::to_string(rank);
        }
        return "a message from " + sender + " to rank " + std::to_string(rank_) + " with tag " +
               std::to_string(envelope.tag);
    }

    Occasion occasion_;
    int rank_;
    std::vector<MPI_Comm> comms_;
    size_t lasting_comms_ = 0;  ///< The first so many are not the program's own.
    std::vector<HandleTable::Entry> receives_;
    Findings findings_;
    std::string cause_;
    bool can_be_received_ = false;
};

InFlight find_cause(const Communicators& communicators, Occasion occasion) {
    MPI_Comm world = communicators.own_world();
    Countdown patience(patience_with_messages);
    int64_t matched = 0;
    for (int look = 0;; ++look) {
        auto lock = handle_registry().lock();
        Inspection inspection(communicators, occasion);
        if (look > 0) inspection.search();
        lock = {};

        const Findings all = sum_over_ranks(inspection.findings(patience.is_over()), world);
        if (all.ranks_with_cause > 0) return {first_cause(inspection.cause(), world), all.ranks_with_loss == 0};
        if (all.ranks_without_count > 0 ? look >= looks_without_count : all.in_flight <= all.matched) return {};
        if (all.matched > std::exchange(matched, all.matched)) {
            patience = Countdown(patience_with_messages);
        } else if (all.ranks_out_of_patience > 0 && all.ranks_without_count == 0) {
            return {"the ranks have sent " + counted(all.in_flight - all.matched, "message") +
                    " more than they have received"};
        }
    }
}

}  // namespace

InFlight messages_in_flight(const Communicators& communicators, Occasion occasion) {
    if (CallRedirection* redirection = call_redirection()) redirection->catch_up();
    if (occasion != Occasion::end_of_epoch) {
        // What the program has thrown away so far, it would have thrown away without a resize too.
        const auto lock = handle_registry().lock();
        traffic.forget_discarded();
    }
    InFlight found = find_cause(communicators, occasion);
    if (found.cause.empty()) return found;
    if (occasion == Occasion::resize) {
        const auto lock = handle_registry().lock();
        traffic.note_epoch_may_end();
    }
    found.cause += occasion == Occasion::end_of_epoch
                       ? ", and would be lost with the epoch; finish all communication before ductile_next_epoch"
                       : "; nothing may be in flight at ductile_should_resize or ductile_sync";
    return found;
}

}  // namespace ductile::client
