#include "agent/agent.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <map>

#include "agent/guardian.hpp"
#include "agent/job/local_job.hpp"
#include "agent/lease.hpp"
#include "agent/tree/logins.hpp"
#include "base/signals.hpp"
#include "io/command.hpp"
#include "io/pool_folder.hpp"
#include "protocol/node_messages.hpp"

namespace ductile {
namespace agent {
namespace {

constexpr std::array ending_signals{SIGTERM, SIGINT, SIGHUP};

/// Where an agent listens for its peers: no more widely than its pool does. Throws Error.
std::string peer_listening_address(const AgentOptions& options) {
    const io::Contact pool = options.pool_folder.empty() ? io::Contact{.addresses = options.addresses}
                                                         : io::PoolFolder::at(options.pool_folder).contact();
    const auto is_loopback = [](const std::string& address) {
        return address.starts_with("127.") || address.starts_with("[::1]:") || address.starts_with("localhost:");
    };
    if (std::ranges::all_of(pool.addresses, is_loopback)) return "127.0.0.1";
    const bool shares_its_host = !pool.socket.empty();
    if (shares_its_host && pool.addresses.size() == 1) return pool.addresses[0].substr(0, pool.addresses[0].rfind(':'));
    return "*";
}

class Agent final : Node::Pool {
public:
    Agent(const AgentOptions& options, const Scratch& scratch)
        : options_(options),
          node_(loop_, scratch, options.eviction_signals, *this,
                [this](JobId job, const std::string& cause) { drop_job(job, cause); }) {}

    /// Returns when the agent is dismissed without a cause. Throws Error for every other end.
    void serve(const io::Contact& contact, int lifeline) {
        io::raise_descriptor_limit();
        watches_.push_back(io::adopt_orphans(loop_));
        if (options_.has_device_look) node_.early_look = Descriptor(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
        watch_for_the_end(lifeline);
        link_.emplace(loop_, contact, [this] { return peer_listening_address(options_); });
        logins_.emplace(loop_, *link_);
        say_hello();
        try {
            link_->run([this](const Packet& packet) { receive(packet); });
        } catch (const io::Uplink::Lost& lost) {
            throw Error(std::string("the agent lost its coordinator: ") + lost.what());
        }
    }

    /// Kills their processes and removes their files.
    void drop_jobs() {
        jobs_.clear();
        if (release_lease_) release_lease_();
        kill_descendants();
    }

private:
    void send(const Packet& packet, const NodeSet& among) override { link_->send(packet, among); }
    void tell(NodeId peer, const Packet& packet) override { link_->tell(peer, packet); }

    void watch_for_the_end(int lifeline) {
        watches_.push_back(loop_.when_readable(lifeline, [] { throw Error("the agent was killed"); }));
        const std::vector<int>& warnings = options_.eviction_signals;
        for (const int signal : warnings)
            watches_.push_back(loop_.on_signal(signal, [this, signal] { evict(signal); }));
        for (const int signal : ending_signals) {
            if (std::ranges::find(warnings, signal) != warnings.end()) continue;
            watches_.push_back(
                loop_.on_signal(signal, [signal] { throw Error("the agent was ended by " + signal_name(signal)); }));
        }
        const sigset_t none{};
        ::sigprocmask(SIG_SETMASK, &none, nullptr);  // The guardian has blocked them until now.
    }

    void say_hello() {
        utsname system{};
        ::uname(&system);
        const int slots = options_.slots > 0 ? options_.slots : node_.binder().topology().count(Unit::core);
        node_.send(AgentHello{.name = options_.name.empty() ? io::host_name() : options_.name,
                              .ticket = options_.ticket,
                              .slots = slots,
                              .machine = system.machine,
                              .version = DUCTILE_VERSION,
                              .memory = int64_t{::sysconf(_SC_PHYS_PAGES)} * ::sysconf(_SC_PAGESIZE),
                              .gpus = node_.gpus().count(),
                              .hardware = node_.hardware(),
                              .counted_slots = options_.slots == 0});
    }

    void evict(int signal) {
        const std::string cause = fmt::format("its agent was warned with {}", signal_name(signal));
        if (!is_prepared_) throw Error("the node was taken away before it had joined: " + cause);
        // Schedulers repeat their warnings.
        if (!std::exchange(is_evicted_, true)) node_.send(NodeEvicted{.cause = cause});
    }

    void receive(const Packet& packet) {
        if (packet.dispatch<AgentAccepted, Dismiss>([this](const auto& message) { handle(message); })) return;
        if (packet.dispatch<CallAnswered, RankSought, ForgetWorld>(
                [this](const auto& message) { node_.handle(message); }))
            return;
        if (packet.dispatch<StartLogin, EndLogin>([this](const auto& order) { logins_->handle(order); })) return;
        // All other messages begin with the id of a job.
        std::string_view body = packet.body();
        const auto job = binary::read<JobId>(body);
        bool is_understood = true;
        loop_.confine([this, job](const std::string& cause) { drop_job(job, cause); },
                      [&] { is_understood = receive_for(job, packet); });
        if (!is_understood) throw Error("the coordinator sent the unknown message \"" + packet.kind() + "\"");
    }

    bool receive_for(JobId id, const Packet& packet) {
        if (node_.pieces.value().handle(packet)) return true;
        if (auto opening = packet.as<OpenJob>()) {
            jobs_.try_emplace(id, node_, std::move(*opening), [this, id] { close_job(id); });
        } else if (jobs_.contains(id)) {
            return obey(jobs_.at(id), packet);
        }
        if (packet.is<CloseJob>()) node_.send(JobClosed{id});
        return true;
    }

    void close_job(JobId job) {
        const bool was_open = jobs_.erase(job) == 1;
        node_.forget_job(job);
        if (was_open) node_.send(JobClosed{job});
    }

    /// After an exception nothing is known of the job's state, so it is not asked to close.
    void drop_job(JobId job, const std::string& cause) {
        loop_.post([this, job, cause] {
            node_.send(JobDropped{job, cause});
            close_job(job);
        });
    }

    void handle(const AgentAccepted& accepted) {
        node_.name = accepted.node;
        node_.id = accepted.id;
        node_.fan_out = accepted.fan_out;
        node_.silence_timeout = accepted.silence_timeout;
        node_.pieces.emplace(PieceStore::Surroundings{loop_, node_.name,
                                                      [this](const Packet& packet) { node_.send(packet); },
                                                      [this] { return peer_listening_address(options_); }});
        release_lease_ = keep_lease(
            {.contact = link_->uplink().contact(),
             .token = link_->uplink().token(),
             .silence_timeout = accepted.silence_timeout,
             .on_begun = [this, accepted] { loop_.post([this, accepted] { set_up(accepted); }); },
             .on_lapsed = [this](const std::string& cause) { loop_.post([this, cause] { give_up(cause); }); }});
    }

    /// A dismissal also ends the lease, and is read first.
    void give_up(const std::string& cause) {
        watches_.push_back(loop_.after(std::chrono::milliseconds(5), [cause] { throw io::Uplink::Lost(cause); }));
    }

    void set_up(const AgentAccepted& accepted) {
        if (accepted.setup_script.empty()) return report_prepared({});

        Variables variables = to_variables(io::current_environment());
        variables["DUCTILE_NODE"] = accepted.node;
        io::CommandSpec script{.child = {.command = {accepted.setup_script}, .environment = to_entries(variables)},
                               .timeout = accepted.setup_timeout};
        setup_.emplace(loop_, std::move(script), [this, path = accepted.setup_script](const io::CommandResult& result) {
            report_prepared(result.succeeded() ? "" : fmt::format("the set-up script {} {}", path, result.describe()));
        });
    }

    void report_prepared(std::string error) {
        is_prepared_ = true;
        node_.send(NodePrepared{.error = std::move(error)});
    }

    void handle(const Dismiss& dismiss) {
        if (!dismiss.cause.empty()) throw Error(dismiss.cause);
        link_->uplink().stop();
    }

    const AgentOptions& options_;
    io::EventLoop loop_;
    std::optional<Branch> link_;
    std::optional<Logins> logins_;
    std::function<void()> release_lease_;
    Node node_;
    std::map<JobId, LocalJob> jobs_;
    std::optional<io::Command> setup_;
    std::vector<io::Watch> watches_;
    bool is_prepared_ = false;
    bool is_evicted_ = false;
};

/// The agent is never destroyed, because the threads of libpmix may call it. The link thus closes only with the
/// process, and whoever sees that knows that the ranks and their files are gone.
int serve_and_clean_up(const AgentOptions& options, const io::Contact& contact, const Scratch& scratch, int lifeline) {
    int status = 0;
    static Agent* agent = nullptr;
    try {
        agent = new Agent(options, scratch);
        agent->serve(contact, lifeline);
    } catch (const std::exception& error) {
        static_cast<void>(std::fprintf(stderr, "ductile: %s\n", error.what()));
        status = 1;
    }
    if (agent != nullptr) agent->drop_jobs();
    scratch.sweep();
    return status;
}

}  // namespace
}  // namespace agent

int run_agent(const AgentOptions& given) {
    AgentOptions options = given;
    std::vector<int>& warnings = options.eviction_signals;
    if (agent::is_under_scheduler(agent::to_variables(io::current_environment()))) warnings.push_back(SIGTERM);
    // A scheduler sends these to every step of a batch job, where they are meant for the program.
    for (const int signal : {SIGUSR1, SIGUSR2}) {
        if (std::ranges::count(warnings, signal) == 0) static_cast<void>(std::signal(signal, SIG_IGN));
    }
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));  // The write then fails, which costs at most one job.
    std::vector<int> signals = warnings;
    signals.insert(signals.end(), agent::ending_signals.begin(), agent::ending_signals.end());

    const io::Contact contact = options.pool_folder.empty()
                                    ? io::Contact{.addresses = options.addresses, .key = options.key}
                                    : io::PoolFolder::at(options.pool_folder).contact();
    const agent::Scratch scratch;
    return agent::run_guarded(
        scratch, signals, [&](int lifeline) { return agent::serve_and_clean_up(options, contact, scratch, lifeline); });
}

}  // namespace ductile
