#include "daemon/launcher.hpp"

#include <csignal>

#include "daemon/log_files.hpp"

namespace ductile::daemon {
namespace {

/// Between SIGTERM and SIGKILL. srun and its like need it to take their remote part with them.
constexpr Duration grace = std::chrono::seconds(2);
/// For an agent to end its ranks and remove their files.
constexpr Duration clean_up_time = std::chrono::seconds(5);

}  // namespace

Launcher::Launcher(io::EventLoop& loop, Entrance& entrance, LaunchRoutes routes, std::string remote_program,
                   bool outlive, OnEnded on_ended)
    : loop_(loop),
      entrance_(entrance),
      routes_(std::move(routes)),
      remote_program_(remote_program.empty() ? program_ : std::move(remote_program)),
      outlive_(outlive),
      on_ended_(std::move(on_ended)) {}

void Launcher::launch(const LaunchAgent& request) {
    const std::string& ticket = request.ticket;
    Launch& launch = launches_[ticket];
    launch.host = request.host.name;
    try {
        const LaunchRoute* route = route_to(request.host);
        launch.runner = route != nullptr ? route->name() : "its agent";
        io::CommandSpec command = command_for(request, route);
        if (outlive_) command.child.death_signal = 0;
        launch.command = std::make_unique<io::Command>(loop_, std::move(command),
                                                       [this, ticket](const auto& result) { finish(ticket, result); });
    } catch (const Error& error) {
        launch.timer = loop_.after({}, [this, ticket, cause = std::string(error.what())] { end(ticket, cause); });
    }
}

const LaunchRoute* Launcher::route_to(const Host& host) const {
    if (host.user.empty() && io::is_this_host(host.name)) return nullptr;
    for (const auto& route : routes_) {
        if (route->reaches(host)) return route.get();
    }
    throw Error("there is no way to start an agent on " + host.name);
}

io::CommandSpec Launcher::command_for(const LaunchAgent& request, const LaunchRoute* route) {
    // With '=', a value that starts with a dash is not taken for an option.
    std::vector<std::string> agent{route != nullptr ? remote_program_ : program_, "agent",
                                   "--name=" + request.host.name, "--ticket=" + request.ticket};
    if (request.host.slots > 0) agent.push_back("--slots=" + std::to_string(request.host.slots));
    const std::string folder_option = "--pool-folder=" + entrance_.folder().path();
    if (route == nullptr) {
        agent.push_back(folder_option);
        return {.child = {.command = std::move(agent)}};
    }

    const io::Contact& contact = entrance_.open_port();
    if (!route->forwards_input()) {
        agent.push_back(folder_option);
        return {.child = route->wrap(request.host, agent)};
    }
    agent.emplace_back("--key-file=-");
    for (const std::string& address : contact.addresses) agent.push_back("--address=" + address);
    return {.child = route->wrap(request.host, agent), .input = contact.key + "\n"};
}

void Launcher::abandon(const std::string& ticket) {
    const auto found = launches_.find(ticket);
    if (found == launches_.end() || !found->second.command) return;
    Launch& launch = found->second;
    if (std::exchange(launch.abandoned, true)) return;
    launch.command->signal(SIGTERM);
    launch.timer = loop_.after(grace, [this, &launch, ticket] { end(ticket, launch.runner + " had to be killed"); });
}

void Launcher::note_joined(const std::string& ticket) {
    if (const auto found = launches_.find(ticket); found != launches_.end()) found->second.joined = true;
}

void Launcher::note_left(const std::string& ticket) {
    const auto found = launches_.find(ticket);
    if (found == launches_.end() || found->second.timer) return;
    found->second.timer = loop_.after(clean_up_time, [this, ticket] { abandon(ticket); });
}

void Launcher::abandon_unjoined() {
    for (const auto& [ticket, launch] : launches_) {
        if (!launch.joined) abandon(ticket);
    }
}

void Launcher::finish(const std::string& ticket, const io::CommandResult& result) {
    const Launch& launch = launches_.at(ticket);
    if (!result.errors.empty()) log_message(launch.host + ": " + result.errors);
    end(ticket, launch.runner + " " + result.describe());
}

void Launcher::end(const std::string& ticket, const std::string& cause) {
    launches_.erase(ticket);
    on_ended_({.ticket = ticket, .cause = cause});
}

}  // namespace ductile::daemon
