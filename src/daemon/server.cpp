#include "daemon/server.hpp"

#include <algorithm>
#include <thread>

#include "base/posix.hpp"
#include "daemon/log_files.hpp"
#include "model/log_events.hpp"
#include "protocol/command_messages.hpp"

namespace ductile::daemon {
namespace {

/// For those who have yet to return to a successor, when its pool stops.
constexpr Duration last_call_time = std::chrono::seconds(2);
constexpr Duration longest_journal_pause = std::chrono::seconds(10);
constexpr Duration longest_thaw = std::chrono::minutes(1);
constexpr int watches_per_timeout = 10;
constexpr Duration longest_watch_interval = std::chrono::seconds(1);

/// The heartbeats of a longer one would not fit into the coordinator's sockets.
constexpr Duration longest_suspension = std::chrono::hours(3);

CoordinatorOptions complete(CoordinatorOptions options, const BatchSite& site) {
    options.settings = site.complete(options.settings);
    // A suspension of the batch job does not reach helper jobs, nor in Grid Engine any host but the first. Agents there
    // must wait it out. They see at once when a private pool's coordinator has died, and that of `ductile couple` is
    // started again.
    const bool has_one_owner = options.settings.is_private || options.settings.coupled_jobs > 0;
    if (site.enclosing && has_one_owner && !options.coordinator_timeout)
        options.coordinator_timeout = longest_suspension;
    if (options.settings.version.empty()) options.settings.version = DUCTILE_VERSION;
    if (options.ssh.empty()) options.ssh = variable("DUCTILE_SSH").value_or("");
    return options;
}

/// A child that the predecessor had just forked holds its port until that child has started its program.
void reopen_port(Entrance& entrance) {
    constexpr auto pause = std::chrono::milliseconds(20);
    const Time deadline = monotonic_now() + std::chrono::seconds(5);
    for (;; std::this_thread::sleep_for(pause)) {
        try {
            entrance.open_port();
            return;
        } catch (const Error&) {
            if (monotonic_now() >= deadline) throw;
        }
    }
}

}  // namespace

Server::Server(io::EventLoop& loop, io::Claim claim, const CoordinatorOptions& options,
               const std::optional<JournalContents>& journal)
    : loop_(loop),
      site_(options),
      options_(journal ? options : complete(options, site_)),
      entrance_(loop, io::PoolFolder::named(options.settings.name), std::move(claim),
                options.listen.empty() ? variable("DUCTILE_LISTEN").value_or("") : options.listen,
                journal ? journal->setup.key : "",
                {.on_connection = [this](auto connection) { links_.admit(std::move(connection)); },
                 .on_refused = [this](const auto& peer, const auto& cause) { refuse(peer, cause); }}),
      launcher_(
          loop, entrance_, site_, options_,
          [this](const LaunchEnded& ended) {
              report(ended);
              exit_when_idle();
          },
          [this](NodeId node, const Packet& order) { links_.tell(node, order); }),
      queue_(loop, entrance_, site_, options, [this](const Packet& answer) { report(answer); }),
      watch_interval_(std::min(options.settings.silence_timeout / watches_per_timeout, longest_watch_interval)),
      core_(open_core(journal)),
      links_(loop, *this, core_, launcher_, options_, watch_interval_),
      clock_(journal ? core_.time() : monotonic_now(), watch_interval_) {
    has_links_ = true;
    if (journal) {
        // Only now: until here, the refusals of this host have renewed the nodes' leases.
        reopen_port(entrance_);
        take_up();
    } else {
        carry_out(core_.start(now()));
    }
    keep_watch();
}

void Server::take_up() {
    links_.take_up();
    for (const auto& [name, node] : core_.logic().state().nodes) former_nodes_.insert(name);
    report(PoolResumed{.absence = std::max(time_since_1970() - core_.wall_time(), Duration()), .restarted = true});
    queue_.take_up(std::vector(core_.open_orders()));
}

JournaledCore Server::open_core(const std::optional<JournalContents>& journal) {
    const auto on_trouble = [this](const std::string& text) {
        log_message(text);
        if (has_links_) links_.warn_commands(text);
    };
    PoolSetup setup{.options = options_, .host = io::host_name()};
    // A job in a batch job is resized from the login node.
    if (!journal && (!options_.settings.is_private || !options_.listen.empty() || site_.enclosing)) {
        setup.key = entrance_.open_port().key;
        setup.options.listen = entrance_.listen_address();
    }
    begin_logs(entrance_.folder(), journal.has_value());
    if (journal) return {entrance_.folder(), *journal, on_trouble};
    JournalWriter::remove(entrance_.folder());
    return {entrance_.folder(), std::move(setup), on_trouble};
}

Time Server::now() {
    const Time time = clock_.now();
    if (const Duration absence = clock_.take_absence(); absence > Duration()) {
        // The nodes may have been frozen too, and a scheduler thaws one after another.
        links_.extend_grace(std::min(absence, longest_thaw));
        absence_report_ = loop_.after({}, [this, absence] { report(PoolResumed{.absence = absence}); });
    }
    return time;
}

void Server::stop_pool() {
    // As from a command that does not wait for the answer.
    if (!exiting_) carry_out(core_.receive(core_.new_link(), StopPool{.force = true}, now()));
}

core::Actions Server::take(LinkId link, const Packet& packet) {
    has_had_a_job_ = has_had_a_job_ || packet.is<Submit>();
    if (!packet.is<AwaitReturn>()) return core_.receive(link, packet, now());
    awaiting_return_.push_back(link);
    return {};
}

void Server::links_changed() {
    review_return();
    exit_when_idle();
}

void Server::refuse(const std::string& peer, const std::string& cause) {
    if (const auto refusal = refusals_.admit({.peer = peer, .cause = cause}, monotonic_now())) report(*refusal);
}

void Server::report(const Packet& packet) {
    if (!exiting_) carry_out(core_.receive(shell_link, packet, now()));
}

// Nothing that this calls reaches the logic again before it returns, so actions keep their order.
void Server::carry_out(const core::Actions& actions) {
    for (const core::Action& action : actions) {
        if (action.to.front() == shell_link) {
            obey(action.packet);
        } else if (action.to.front() != log_link) {
            links_.send(action.to, action.packet);
        }
    }
    follow_deadline();
}

void Server::obey(const Packet& order) {
    if (const auto launch = order.as<LaunchAgent>()) return launcher_.launch(*launch);
    if (const auto abandon = order.as<AbandonLaunch>()) return launcher_.abandon(abandon->ticket);
    if (const auto unwanted = order.as<Disconnect>()) return links_.disconnect(unwanted->link);
    if (queue_.obey(order)) return;
    if (order.is<Exit>()) return begin_exit();
    throw Error("the coordinator cannot carry out " + order.kind());
}

void Server::follow_deadline() {
    const std::optional<Time> deadline = exiting_ ? std::nullopt : core_.logic().next_deadline();
    // A review that is due stays due, and later messages must not put it off.
    if (deadline && deadline_ && *deadline_ <= *deadline && *deadline <= now()) return;
    if (std::exchange(deadline_, deadline) == deadline) return;
    if (!deadline) return tick_.cancel();
    tick_ = loop_.after(std::max<Duration>(*deadline - now(), pace_.delay()), [this] {
        deadline_.reset();
        core::Actions actions;
        pace_.run([&] { actions = core_.tick(now()); });
        carry_out(actions);
    });
}

void Server::keep_watch() {
    watch_ = loop_.after(watch_interval_, [this] {
        keep_watch();
        // The journal's age tells a successor whether anybody still waits.
        const bool is_old = now() - core_.time() >= std::min(options_.patience() / 10, longest_journal_pause);
        if (is_old && !options_.settings.is_private && !exiting_) carry_out(core_.tick(now()));
        links_.watch_silence();
        review_return();
    });
}

void Server::review_return() {
    if (awaiting_return_.empty() || links_.awaits_return(true) || exiting_) return;
    for (const LinkId id : std::exchange(awaiting_return_, {})) {
        if (!links_.has(id)) continue;
        AddNodes lost;
        for (const Host& host : options_.settings.hosts) {
            if (former_nodes_.erase(host.name) == 1 && !core_.logic().state().nodes.contains(host.name)) {
                lost.hosts.push_back(host);
            }
        }
        if (lost.hosts.empty()) {
            links_.send({id}, Done{});
            links_.disconnect(id);
        } else {
            carry_out(core_.receive(id, lost, now()));
        }
    }
}

void Server::begin_exit() {
    if (!last_call_ && links_.awaits_return(false)) {
        last_call_ = loop_.after(last_call_time, [this] { begin_exit(); });
        return;
    }
    exiting_ = true;
    entrance_.close();
    links_.disconnect_all();
    launcher_.abandon_unjoined();
    exit_when_idle();
}

void Server::exit_when_idle() {
    if (exiting_ && links_.empty() && launcher_.idle()) loop_.stop();
}

}  // namespace ductile::daemon
