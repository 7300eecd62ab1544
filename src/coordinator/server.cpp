#include "coordinator/server.hpp"

#include <cstdlib>

#include "coordinator/log_files.hpp"
#include "model/command_messages.hpp"
#include "model/node_messages.hpp"

namespace ductile::coordinator {
namespace {

constexpr Duration first_message_timeout = std::chrono::seconds(15);
/// For a dismissed agent to take its last message.
constexpr Duration farewell_timeout = std::chrono::seconds(5);
/// `ductile run` may be suspended, or its output in a pager, with the job's last lines still on their way.
constexpr Duration reader_timeout = std::chrono::hours(24);

std::string or_variable(const std::string& value, const char* variable) {
    const char* fallback = std::getenv(variable);
    return value.empty() && fallback != nullptr ? fallback : value;
}

core::PoolSettings with_version(core::PoolSettings settings) {
    if (settings.version.empty()) settings.version = DUCTILE_VERSION;
    return settings;
}

LaunchRoutes make_routes(const CoordinatorOptions& options, const BatchSite& site) {
    LaunchRoutes routes;
    if (auto route = site.make_route()) routes.push_back(std::move(route));
    routes.push_back(make_ssh_route(or_variable(options.ssh, "DUCTILE_SSH")));
    return routes;
}

}  // namespace

Server::Server(io::EventLoop& loop, const CoordinatorOptions& options)
    : loop_(loop),
      site_(options),
      core_(with_version(site_.complete(options.settings))),
      entrance_(loop, io::PoolFolder::named(options.settings.name), or_variable(options.listen, "DUCTILE_LISTEN"),
                {.on_connection = [this](auto connection) { admit(std::move(connection)); },
                 .on_refused = [this](const auto& peer, const auto& cause) { refuse(peer, cause); }}),
      launcher_(loop, entrance_, make_routes(options, site_), options.remote_program,
                [this](const LaunchEnded& ended) {
                    report(ended);
                    exit_when_idle();
                }),
      queue_(loop, entrance_, site_, options, [this](const Packet& answer) { report(answer); }) {
    // A job in a batch job is resized from the login node.
    if (!options.settings.is_private || !options.listen.empty() || site_.enclosing) entrance_.open_port();
    begin_logs(entrance_.folder());
    log_.emplace(entrance_.folder().events_path());
    carry_out(core_.start(monotonic_now()));
}

void Server::stop_pool() {
    // As from a command that does not wait for the answer.
    if (!exiting_) carry_out(core_.receive(next_link_++, StopPool{.force = true}, monotonic_now()));
}

void Server::admit(std::unique_ptr<io::Connection> connection) {
    const LinkId id = next_link_++;
    Link& link = links_[id];
    link.connection = std::move(connection);
    link.connection->start([this, id](const Packet& packet) { receive(id, packet); },
                           [this, id](const std::string& cause) {
                               const std::string peer = links_.at(id).connection->peer();
                               const bool has_spoken = links_.at(id).has_spoken;
                               if (!has_spoken && cause != io::closed_by_peer) refuse(peer, cause);
                               drop(id, cause);
                           });
    link.expiry = loop_.after(first_message_timeout, [this, id] {
        reject(id, "it said nothing within " + format_duration(first_message_timeout) + " of its greeting");
    });
}

void Server::receive(LinkId id, const Packet& packet) {
    if (packet.is<Ping>()) return links_.at(id).connection->send(packet);
    core::Actions actions;
    try {
        actions = core_.receive(id, packet, monotonic_now());
    } catch (const Error& error) {
        return reject(id, error.what());
    }
    Link& link = links_.at(id);
    if (!std::exchange(link.has_spoken, true)) {
        link.expiry.cancel();
        if (const auto hello = packet.as<AgentHello>()) {
            link.ticket = hello->ticket;
            launcher_.note_joined(hello->ticket);
        }
        has_had_a_job_ = has_had_a_job_ || packet.is<Submit>();
    }
    carry_out(actions);
}

void Server::drop(LinkId id, const std::string& cause) {
    const bool has_spoken = links_.at(id).has_spoken;
    forget(id);
    if (has_spoken) carry_out(core_.link_closed(id, cause, monotonic_now()));
}

void Server::forget(LinkId id) {
    if (const auto& ticket = links_.at(id).ticket) launcher_.note_left(*ticket);
    links_.erase(id);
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
    if (!exiting_) carry_out(core_.receive(shell_link, packet, monotonic_now()));
}

// Nothing that this calls reaches the logic again before it returns, so actions keep their order.
void Server::carry_out(const core::Actions& actions) {
    for (const core::Action& action : actions) {
        std::string frame;
        for (const LinkId id : action.to) {
            if (id == log_link) {
                write_event(action.packet);
            } else if (id == shell_link) {
                obey(action.packet);
            } else {
                send(id, action.packet, frame);
            }
        }
    }
    follow_deadline();
}

/// `frame` keeps the encoded packet for the further receivers of a broadcast.
void Server::send(LinkId id, const Packet& packet, std::string& frame) {
    const auto found = links_.find(id);
    if (found == links_.end()) return;
    Link& link = found->second;
    try {
        if (frame.empty()) frame = to_frame(packet);
    } catch (const Error& error) {
        link.expiry =
            loop_.after({}, [this, id, cause = packet.kind() + " is an " + error.what()] { drop(id, cause); });
        return;
    }
    link.connection->send_frame(frame);
    if (const auto accepted = packet.as<AgentAccepted>()) link.connection->keep_alive(accepted->silence_timeout);
}

/// Jobs are worth more than their log, so they go on when the disk is full.
void Server::write_event(const Packet& event) {
    try {
        log_->append(event);
    } catch (const Error& error) {
        if (std::exchange(log_has_failed_, true)) return;
        const Notice notice{std::string(error.what()) + "; the pool goes on, but its event log is incomplete"};
        log_message(notice.text);
        for (const auto& [id, link] : links_) {
            if (link.is_command()) link.connection->send(notice);
        }
    }
}

void Server::obey(const Packet& order) {
    if (const auto launch = order.as<LaunchAgent>()) return launcher_.launch(*launch);
    if (const auto abandon = order.as<AbandonLaunch>()) return launcher_.abandon(abandon->ticket);
    if (const auto unwanted = order.as<Disconnect>()) return disconnect(unwanted->link);
    if (queue_.obey(order)) return;
    if (order.is<Exit>()) return begin_exit();
    throw Error("the coordinator cannot carry out " + order.kind());
}

void Server::disconnect(LinkId id) {
    const auto found = links_.find(id);
    if (found == links_.end() || std::exchange(found->second.closing, true)) return;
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
    const std::optional<Time> deadline = exiting_ ? std::nullopt : core_.next_deadline();
    if (std::exchange(deadline_, deadline) == deadline) return;
    if (!deadline) return tick_.cancel();
    tick_ = loop_.after(*deadline - monotonic_now(), [this] {
        deadline_.reset();
        carry_out(core_.tick(monotonic_now()));
    });
}

void Server::begin_exit() {
    exiting_ = true;
    entrance_.close();
    for (const auto& [id, link] : links_) disconnect(id);
    launcher_.abandon_unjoined();
    exit_when_idle();
}

void Server::exit_when_idle() {
    if (exiting_ && links_.empty() && launcher_.idle()) loop_.stop();
}

}  // namespace ductile::coordinator
