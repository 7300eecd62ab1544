#include "client/coupling/peers.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "client/api/api_guard.hpp"
#include "client/coupling/closed_sockets.hpp"
#include "client/coupling/first_messages.hpp"
#include "client/coupling/lines.hpp"
#include "client/elf/mpi_library.hpp"
#include "client/handles/call_redirection.hpp"
#include "client/handles/handle_registry.hpp"
#include "client/handles/traffic.hpp"

namespace ductile::client {
namespace {

std::string mpi_name_and_version() {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    PMPI_Get_library_version(text.data(), &length);
    const std::string_view all = text.data();
    const std::vector<std::string_view> words = split_words(all.substr(0, all.find_first_of(",\n")));
    return join({words.begin(), words.end()}, " ");
}

/// Nothing if this MPI has no ports.
std::optional<std::string> open_mpi_port() {
    // MPIs differ in which of these two handles the error of a call without a communicator.
    std::array<std::pair<MPI_Comm, MPI_Errhandler>, 2> handlers{{{MPI_COMM_WORLD, {}}, {MPI_COMM_SELF, {}}}};
    for (auto& [comm, handler] : handlers) {
        PMPI_Comm_get_errhandler(comm, &handler);
        PMPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    }
    std::array<char, MPI_MAX_PORT_NAME> port{};
    const int result = PMPI_Open_port(MPI_INFO_NULL, port.data());
    for (auto& [comm, handler] : handlers) {
        PMPI_Comm_set_errhandler(comm, handler);
        PMPI_Errhandler_free(&handler);
    }
    return result == MPI_SUCCESS ? std::optional<std::string>(port.data()) : std::nullopt;
}

/// Without a TCP connection, Open MPI looks for a new one only every 10 ms. While this lives, it does so all the time.
class EagerAccepting {
public:
    EagerAccepting() { call("opal_progress_event_users_increment"); }
    EagerAccepting(const EagerAccepting&) = delete;
    EagerAccepting& operator=(const EagerAccepting&) = delete;
    ~EagerAccepting() { call("opal_progress_event_users_decrement"); }

private:
    static void call(const char* name) {
        if (void* function = mpi_internal(name)) reinterpret_cast<void (*)()>(function)();
    }
};

/// Between exchanges, the program's handle counts as stale.
void set_usable(MPI_Comm comm, bool is_usable) {
    const Handle handle{HandleKind::comm, to_word(comm)};
    const auto lock = handle_registry().lock();
    is_usable ? handle_registry().revive(handle, true) : handle_registry().retire(handle, between_exchanges);
}

bool has_message(MPI_Comm comm, MPI_Status* status) {
    int has_come = 0;
    PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &has_come, status);
    return has_come != 0;
}

int refuse_programs_free(MPI_Comm /*comm*/, int /*keyval*/, void* peer, void* /*extra*/) {
    if (!static_cast<const Peers::Peer*>(peer)->is_exchanging) return MPI_SUCCESS;
    end_job("the program freed the intercommunicator of ductile_couple, which is Ductile's; call ductile_uncouple");
}

}  // namespace

struct Peers::Decision {
    /// In the place of a coupling: all ranks are to answer, and the decision follows.
    static constexpr link::CouplingId roll_call = -1;

    link::CouplingId coupling = 0;  ///< 0 if no exchange begins.
    /// These are all empty while nothing changes.
    struct News {
        std::vector<link::CouplingId> ended;
        std::optional<link::CouplingMade> made;
        std::string error;
        DUCTILE_RECORD("news", ended, made, error)
    } news;
};

Peers::Peers(AgentLink& agent, MPI_Comm world) : agent_(agent), world_(world) {
    PMPI_Comm_rank(world, &rank_);
    tolerate_closed_sockets();
}

Peers::~Peers() = default;

const Peers::Peer* Peers::couple(const std::optional<std::string>& name, std::optional<Duration> limit) {
    refuse_abandoned_exchange();
    const auto is_open = [&name](const auto& peer) {
        return name && peer.second.is_exchanging && peer.second.name.matches(*name);
    };
    if (std::ranges::any_of(peers_, is_open))
        throw InputError("an exchange with " + name.value_or("") + " is open already; call ductile_uncouple first");
    const Decision decision = or_end_job([&] {
        gather("+" + name.value_or(""));
        Decision shared = rank_ == 0 ? decide(name, limit) : Decision();
        for (share(shared); shared.coupling == Decision::roll_call; share(shared)) gather("");
        for (const link::CouplingId id : shared.news.ended) release(id);
        if (shared.news.made) connect(*shared.news.made);
        return shared;
    });
    if (!decision.news.error.empty()) throw Error(decision.news.error);
    if (decision.coupling == 0) return nullptr;
    Peer& peer = peers_.at(decision.coupling);
    peer.is_exchanging = true;
    set_usable(peer.comm, true);
    return &peer;
}

void Peers::uncouple(const std::string& name) {
    const link::CouplingId id = exchange_with(name);
    Peer& peer = peers_.at(id);
    or_end_job([&] {
        gather("-" + peer.name.full);
        if (rank_ == 0) lines_->end_exchange(id);
        Decision nothing;
        share(nothing);
        // The peer has sent all that it will in this exchange, and cannot be in the next.
        if (MPI_Status status{}; has_message(peer.comm, &status)) {
            throw Error("a message from rank " + std::to_string(status.MPI_SOURCE) + " of " + name + " with tag " +
                        std::to_string(status.MPI_TAG) + " has not been received at ductile_uncouple");
        }
    });
    peer.is_exchanging = false;
    peer.is_abandoned = false;
    peer.changes = {};
    set_usable(peer.comm, false);
}

void Peers::refuse_abandoned_exchange() const {
    for (const auto& [id, peer] : peers_) {
        if (!peer.is_abandoned) continue;
        end_job("an exception has left the exchange with " + peer.name.familiar +
                " open, and the program goes on; catch it within the exchange, or uncouple on all ranks");
    }
}

void Peers::note_step() {
    if (lines_) or_end_job([this] { lines_->note_step(); });
}

link::CouplingId Peers::exchange_with(const std::string& name) const {
    for (const auto& [id, peer] : peers_) {
        if (peer.is_exchanging && peer.name.matches(name)) return id;
    }
    throw InputError("no exchange with " + name + " is open; call ductile_couple first");
}

const Peers::Peer* Peers::any_in_exchange() const {
    const auto found = std::ranges::find_if(peers_, [](const auto& peer) { return peer.second.is_exchanging; });
    return found == peers_.end() ? nullptr : &found->second;
}

// Rank 0 speaks for the job only when all ranks have come.
void Peers::gather(const std::string& call) const {
    const uint64_t hash = std::hash<std::string>()(call);
    const std::array own{hash, ~hash};
    std::array all = own;
    check_mpi(MPI_Reduce(own.data(), all.data(), own.size(), MPI_UINT64_T, MPI_BOR, 0, world_), "MPI_Reduce");
    if (all != own)
        throw Error("its ranks differ in their calls of ductile_couple and ductile_uncouple, or in the job");
}

Peers::Decision Peers::decide(const std::optional<std::string>& name, std::optional<Duration> limit) {
    Decision decision;
    if (!lines_) {
        const std::optional<std::string> port = open_mpi_port();
        if (!port) {
            decision.news.error = "coupling needs MPI_Comm_connect and MPI_Comm_accept, which " +
                                  mpi_name_and_version() + " does not have here" +
                                  (is_open_mpi ? "" : "; MPICH 4.3 and later have them with MPIR_CVAR_CH4_NETMOD=ofi");
            return decision;
        }
        port_ = *port;
        // Others may come to their call only once MPI has sent off what this rank has handed to it.
        const auto make_progress = [this] { has_message(world_, MPI_STATUS_IGNORE); };
        const auto roll_call = [this] {
            Decision question{.coupling = Decision::roll_call};
            share(question);
            gather("");
        };
        const link::PortOpened opened{.port = port_, .library = mpi_name_and_version()};
        lines_ = std::make_unique<Lines>(agent_, opened, make_progress, roll_call);
    }
    const auto [made, refusal] = lines_->begin_exchange(name, limit);
    if (!refusal.empty()) decision.news.error = "cannot couple with " + name.value_or("any job") + ": " + refusal;
    if (made != nullptr) decision.coupling = made->coupling;
    if (made != nullptr && !peers_.contains(made->coupling)) decision.news.made = *made;
    decision.news.ended = lines_->take_ended();
    return decision;
}

void Peers::share(Decision& decision) const {
    Decision::News& news = decision.news;
    std::string bytes;
    if (!news.ended.empty() || news.made || !news.error.empty()) binary::write(bytes, news);
    std::array head{decision.coupling, narrow<int32_t>(bytes.size())};
    check_mpi(MPI_Bcast(head.data(), head.size(), MPI_INT32_T, 0, world_), "MPI_Bcast");
    decision.coupling = head[0];
    if (head[1] == 0) return;
    bytes.resize(static_cast<size_t>(head[1]));
    check_mpi(MPI_Bcast(bytes.data(), head[1], MPI_BYTE, 0, world_), "MPI_Bcast");
    std::string_view rest = bytes;
    news = binary::read<Decision::News>(rest);
}

void Peers::connect(const link::CouplingMade& made) {
    Peer& peer = peers_[made.coupling] = {.name = made.name, .changes = made.changes};
    if (rank_ == 0) agent_.tell(link::Connecting{.coupling = made.coupling});
    const std::string failure = "cannot connect to " + made.name.familiar;
    const EagerAccepting accepting;
    if (!std::exchange(has_connected_, true)) greet_own_ranks(world_);
    const auto join_worlds = made.accepts ? PMPI_Comm_accept : PMPI_Comm_connect;
    check_mpi(join_worlds(made.port.c_str(), MPI_INFO_NULL, 0, world_, &peer.comm), failure.c_str());
    greet_remote_ranks(peer.comm, !made.accepts);
    // Open MPI has sent nothing between the worlds so far.
    check_mpi(MPI_Barrier(peer.comm), failure.c_str());
    if (rank_ == 0) agent_.tell(link::Connecting{.coupling = made.coupling, .is_done = true});

    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    PMPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
    PMPI_Comm_set_errhandler(peer.comm, handler);
    PMPI_Errhandler_free(&handler);
    int keyval = MPI_KEYVAL_INVALID;
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, refuse_programs_free, &keyval, nullptr);
    PMPI_Comm_set_attr(peer.comm, keyval, &peer);
    PMPI_Comm_free_keyval(&keyval);

    if (CallRedirection* redirection = call_redirection()) {
        redirection->catch_up();
        redirection->cover_all_functions();
    }
    const auto lock = handle_registry().lock();
    traffic.expect_other_jobs();
}

void Peers::release(link::CouplingId id) {
    const auto peer = peers_.extract(id);
    if (!peer) return;
    set_usable(peer.mapped().comm, true);
    {
        const auto lock = handle_registry().lock();
        Traffic::forget(peer.mapped().comm);
    }
    check_mpi(PMPI_Comm_free(&peer.mapped().comm), "MPI_Comm_free");
}

void Peers::close() {
    if (const Peer* peer = any_in_exchange()) {
        throw Error("the exchange with " + peer->name.familiar +
                    " is still open; call ductile_uncouple before ductile_next_epoch and ductile_finalize");
    }
    if (lines_) {
        lines_->close();
        lines_.reset();
        PMPI_Close_port(port_.c_str());
    }
    while (!peers_.empty()) release(peers_.begin()->first);
}

}  // namespace ductile::client
