#include "daemon/server.hpp"

#include <algorithm>
#include <cstdlib>

#include "daemon/log_files.hpp"
#include "model/log_events.hpp"
#include "protocol/command_messages.hpp"
#include "protocol/node_messages.hpp"

namespace ductile::daemon {
namespace {

constexpr Duration first_message_timeout = std::chrono::seconds(15);
/// For a dismissed agent to take its last message.
constexpr Duration farewell_timeout = std::chrono::seconds(5);
/// `ductile run` may be suspended, or its output in a pager, with the job's last lines still on their way.
constexpr Duration reader_timeout = std::chrono::hours(24);
/// For those who have yet to return to a successor, when its pool stops.
constexpr Duration last_call_time = std::chrono::seconds(2);
constexpr Duration longest_thaw = std::chrono::minutes(1);
constexpr int watches_per_timeout = 10;
constexpr Duration longest_watch_interval = std::chrono::seconds(1);

std::string or_variable(const std::string& value, const char* variable) {
    const char* fallback = std::getenv(variable);
    return value.empty() && fallback != nullptr ? fallback : value;
}

CoordinatorOptions complete(CoordinatorOptions options, const BatchSite& site) {
    options.settings = site.complete(options.settings);
    if (options.settings.version.empty()) options.settings.version = DUCTILE_VERSION;
    options.ssh = or_variable(options.ssh, "DUCTILE_SSH");
    return options;
}

LaunchRoutes make_routes(const CoordinatorOptions& options, const BatchSite& site) {
    LaunchRoutes routes;
    if (auto route = site.make_route()) routes.push_back(std::move(route));
    routes.push_back(make_ssh_route(options.ssh));
    return routes;
}

}  // namespace

Server::Server(io::EventLoop& loop, Descriptor lock, const CoordinatorOptions& options,
               const std::optional<JournalContents>& journal)
    : loop_(loop),
      site_(options),
      options_(journal ? options : complete(options, site_)),
      entrance_(loop, io::PoolFolder::named(options.settings.name), std::move(lock),
                or_variable(options.listen, "DUCTILE_LISTEN"), journal ? journal->charter.key : "",
                {.on_connection = [this](auto connection) { admit(std::move(connection)); },
                 .on_refused = [this](const auto& peer, const auto& cause) { refuse(peer, cause); }}),
      launcher_(loop, entrance_, make_routes(options_, site_), options.remote_program, !options.settings.is_private,
                [this](const LaunchEnded& ended) {
                    report(ended);
                    exit_when_idle();
                }),
      queue_(loop, entrance_, site_, options, [this](const Packet& answer) { report(answer); }),
      core_(open_core(journal)),
      watch_interval_(std::min(options.settings.silence_timeout / watches_per_timeout, longest_watch_interval)),
      clock_(journal ? core_.time() : monotonic_now(), watch_interval_) {
    if (journal) {
        // Only now: until here, the refusals of this host have renewed the nodes' leases.
        entrance_.open_port();
        take_up();
    } else {
        carry_out(core_.start(now()));
    }
    watch_silence();
}

JournaledCore Server::open_core(const std::optional<JournalContents>& journal) {
    const auto on_trouble = [this](const std::string& text) { warn(text); };
    Charter charter{.options = options_, .host = io::host_name()};
    // A job in a batch job is resized from the login node.
    if (!journal && (!options_.settings.is_private || !options_.listen.empty() || site_.enclosing)) {
        charter.key = entrance_.open_port().key;
        charter.options.listen = entrance_.listen_address();
    }
    begin_logs(entrance_.folder(), journal.has_value());
    if (journal) return {entrance_.folder(), *journal, on_trouble};
    JournalWriter::remove(entrance_.folder());
    return {entrance_.folder(), std::move(charter), on_trouble};
}

Time Server::now() {
    const Time time = clock_.now();
    if (const Duration absence = clock_.take_absence(); absence > Duration()) {
        // The nodes may have been frozen too, and a scheduler thaws one after another.
        lease_grace_ = std::max(lease_grace_, options_.settings.silence_timeout + std::min(absence, longest_thaw));
        absence_report_ = loop_.after({}, [this, absence] { report(PoolResumed{.absence = absence}); });
    }
    return time;
}

void Server::stop_pool() {
    // As from a command that does not wait for the answer.
    if (!exiting_) carry_out(core_.receive(core_.new_link(), StopPool{.force = true}, now()));
}

void Server::admit(std::unique_ptr<io::Connection> connection) {
    const LinkId id = core_.new_link();
    Link& link = links_[id];
    link.connection = std::move(connection);
    listen_to(id);
    link.expiry = loop_.after(first_message_timeout, [this, id] {
        reject(id, "it said nothing within " + format_duration(first_message_timeout) + " of its greeting");
    });
}

void Server::listen_to(LinkId id) {
    const auto on_closed = [this, id](const std::string& cause) {
        Link& link = links_.at(id);
        if (link.ticket && link.silence >= options_.settings.silence_timeout) {
            // Its fence has killed it, and its ranks have the signal. They get a moment to die.
            link.expiry = loop_.after(watch_interval_, [this, id] { drop(id, describe_silence()); });
            return;
        }
        if (!link.has_spoken && !link.pulse && cause != io::closed_by_peer) refuse(link.connection->peer(), cause);
        drop(id, cause);
    };
    links_.at(id).connection->start([this, id](const Packet& packet) { receive(id, packet); }, on_closed);
}

void Server::receive(LinkId id, const Packet& packet) {
    core::Actions actions;
    try {
        if (receive_for_session(id, packet)) return;
        if (packet.is<AwaitReturn>()) {
            awaiting_return_.push_back(id);
        } else {
            actions = core_.receive(id, packet, now());
        }
    } catch (const Error& error) {
        return reject(id, error.what());
    }
    Link& link = links_.at(id);
    if (!std::exchange(link.has_spoken, true)) {
        link.expiry.cancel();
        if (const auto hello = packet.as<AgentHello>()) {
            link.ticket = hello->ticket;
            link.silence = -io::return_allowance;  // It has yet to dial in for its beats.
            launcher_.note_joined(hello->ticket);
        }
        has_had_a_job_ = has_had_a_job_ || packet.is<Submit>();
    }
    carry_out(actions);
    review_return();
}

void Server::drop(LinkId id, const std::string& cause) {
    const Session* session = core_.session(id);
    const bool is_known = links_.at(id).has_spoken && (session == nullptr || !session->is_closing);
    // The journal must not have the one without the other.
    const core::Actions actions = is_known ? core_.link_closed(id, cause, now()) : core::Actions();
    forget(id);
    carry_out(actions);
}

void Server::forget(LinkId id) {
    if (const auto& ticket = links_.at(id).ticket) launcher_.note_left(*ticket);
    if (const auto pulse = links_.at(id).pulse_link) disconnect(*pulse);
    links_.erase(id);
    core_.forget_session(id);
}

void Server::reject(LinkId id, const std::string& cause) {
    const std::string peer = links_.at(id).connection->peer();
    drop(id, cause);
    refuse(peer, cause);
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
        std::string frame;
        for (const LinkId id : action.to) {
            if (id == shell_link) {
                obey(action.packet);
            } else if (id != log_link) {
                send(id, action.packet, frame);
            }
        }
    }
    follow_deadline();
}

/// `frame` keeps the encoded packet for the further receivers of a broadcast.
void Server::send(LinkId id, const Packet& packet, std::string& frame) {
    const auto found = links_.find(id);
    if (found == links_.end() || !found->second.connection || found->second.resend_from) return;
    Link& link = found->second;
    if (frame.empty()) frame = io::to_frames(packet);
    link.connection->send_frame(frame);
    if (packet.is<Dismiss>()) link.is_dismissed = true;
}

void Server::warn(const std::string& text) {
    log_message(text);
    for (const auto& [id, link] : links_) {
        if (link.is_command() && link.connection) link.connection->send(io::Warning{text});
    }
}

void Server::obey(const Packet& order) {
    if (const auto launch = order.as<LaunchAgent>()) return launcher_.launch(*launch);
    if (const auto abandon = order.as<AbandonLaunch>()) return launcher_.abandon(abandon->ticket);
    if (const auto unwanted = order.as<Disconnect>()) {
        const bool is_behind = links_.contains(unwanted->link) && links_.at(unwanted->link).resend_from;
        return is_behind ? void() : disconnect(unwanted->link);
    }
    if (queue_.obey(order)) return;
    if (order.is<Exit>()) return begin_exit();
    throw Error("the coordinator cannot carry out " + order.kind());
}

void Server::disconnect(LinkId id) {
    const auto found = links_.find(id);
    if (found == links_.end() || !found->second.connection || std::exchange(found->second.closing, true)) return;
    Link& link = found->second;
    link.expiry.cancel();
    link.connection->close(
        [this, id] {
            forget(id);
            exit_when_idle();
        },
        link.is_command() ? reader_timeout : farewell_timeout);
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

void Server::begin_exit() {
    resend_to_all();
    const auto is_away = [](const auto& link) { return !link.second.connection; };
    if (!last_call_ && std::ranges::any_of(links_, is_away)) {
        last_call_ = loop_.after(last_call_time, [this] { begin_exit(); });
        return;
    }
    exiting_ = true;
    entrance_.close();
    std::erase_if(links_, is_away);
    for (const auto& [id, link] : links_) disconnect(id);
    launcher_.abandon_unjoined();
    exit_when_idle();
}

void Server::exit_when_idle() {
    if (exiting_ && links_.empty() && launcher_.idle()) loop_.stop();
}

}  // namespace ductile::daemon
