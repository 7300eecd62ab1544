#include "daemon/launcher.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "agent/mpi/shared_topology.hpp"
#include "daemon/key_pad.hpp"
#include "daemon/log_files.hpp"
#include "io/contact.hpp"
#include "io/shell.hpp"
#include "model/resource_map.hpp"

namespace ductile::daemon {
namespace {

/// Between SIGTERM and SIGKILL. srun and its like need it to take their remote part with them.
constexpr Duration grace = std::chrono::seconds(2);
/// For an agent to end its ranks and remove their files.
constexpr Duration clean_up_time = std::chrono::seconds(5);

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

bool needs_login(const Host& host) { return !host.user.empty() || host.port > 0; }

}  // namespace

io::ChildSpec over_ssh(std::vector<std::string> ssh, const Host& host, const std::vector<std::string>& command) {
    // The host's own port comes before one for all.
    if (host.port > 0) ssh.insert(ssh.begin() + 1, {"-p", std::to_string(host.port)});
    // ssh keeps the first value of an option, so the user's own win. A terminal would echo the key.
    if (file_name(ssh.front()) == "ssh")
        ssh.insert(ssh.end(), {"-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10"});
    if (!host.user.empty()) ssh.insert(ssh.end(), {"-l", host.user});
    // Only where it is needed, since many stand-ins for ssh take their first argument for the host.
    if (host.name.starts_with('-')) ssh.emplace_back("--");
    ssh.insert(ssh.end(), {host.name, "exec " + io::shell_join(command)});
    return io::unattended_login(std::move(ssh));
}

Launcher::Launcher(io::EventLoop& loop, Entrance& entrance, const BatchSite& site, const CoordinatorOptions& options,
                   OnEnded on_ended, Tell tell)
    : loop_(loop),
      entrance_(entrance),
      site_(site),
      options_(options),
      ssh_(io::shell_split(options.ssh)),
      on_ended_(std::move(on_ended)),
      tell_(std::move(tell)) {
    if (ssh_.empty()) ssh_.emplace_back("ssh");
}

void Launcher::launch(const LaunchAgent& request) {
    Launch& launch = launches_[request.ticket];
    launch.request = request;
    launch.allocated = allocated_node(request.host);
    launch.is_login = file_name(ssh_.front()) == "ssh" && !is_here(request.host) && launch.allocated == nullptr;
    if (!launch.is_login) return start(request.ticket);
    waiting_.push_back(request.ticket);
    launch.timer =
        loop_.after(options_.settings.launch_timeout / 3, [this, ticket = request.ticket] { start(ticket); });
    share_out_logins();
}

void Launcher::share_out_logins() {
    const int most = options_.settings.fan_out;
    for (; !waiting_.empty(); waiting_.pop_front()) {
        const auto found = launches_.find(waiting_.front());
        if (found == launches_.end() || found->second.is_started_here || found->second.abandoned) continue;
        auto& [ticket, launch] = *found;
        if (own_logins_ < most || !agents_log_in_) {
            start(ticket);
            continue;
        }
        const auto starter = std::ranges::find_if(logins_, [most](const auto& agent) { return agent.second < most; });
        if (starter == logins_.end()) return;
        ++starter->second;
        launch.starter = starter->first;
        const io::CommandSpec login = command_for(launch);
        tell_(starter->first, StartLogin{ticket, login.child.command, login.input});
    }
}

void Launcher::start(const std::string& ticket) {
    Launch& launch = launches_.at(ticket);
    launch.timer = {};
    if (!std::exchange(launch.is_started_here, true) && launch.is_login) ++own_logins_;
    try {
        io::CommandSpec command = command_for(launch);
        if (!options_.settings.is_private) command.child.death_signal = 0;
        launch.command = std::make_unique<io::Command>(loop_, std::move(command),
                                                       [this, ticket](const auto& result) { finish(ticket, result); });
    } catch (const Error& error) {
        launch.timer = loop_.after({}, [this, ticket, cause = std::string(error.what())] { end(ticket, cause); });
    }
}

const Host* Launcher::allocated_node(const Host& host) const {
    if (!site_.enclosing || needs_login(host) || options_.agent_start != AgentStart::usual) return nullptr;
    const std::vector<Host>& nodes = site_.allocation.hosts;
    const auto node = std::ranges::find_if(nodes, [&](const Host& one) { return is_same_host(one.name, host.name); });
    return node == nodes.end() ? nullptr : &*node;
}

bool Launcher::is_here(const Host& host) const {
    return options_.agent_start == AgentStart::fork || (!needs_login(host) && io::is_this_host(host.name));
}

io::CommandSpec Launcher::command_for(Launch& launch) {
    const Host& host = launch.request.host;
    // With '=', a value that starts with a dash is not taken for an option.
    std::vector<std::string> agent{program_, "agent", "--name=" + host.name, "--ticket=" + launch.request.ticket};
    if (host.slots > 0) agent.push_back("--slots=" + std::to_string(host.slots));
    agent.push_back("--pool-folder=" + entrance_.folder().path());
    launch.runner = "its agent";
    const Host* node = launch.allocated;
    const bool is_allocated = node != nullptr;
    if (is_here(host) && !(is_allocated && site_.allocation.launches_here)) {
        if (!options_.expects_mpich) return {.child = {.command = std::move(agent)}};
        // The look takes longer than all else before the ranks start, so it begins while the agent is loaded.
        launch.device_look = agent::begin_device_look();
        agent.emplace_back("--device-look");
        return {.child = {.command = std::move(agent), .descriptors = {{STDIN_FILENO, launch.device_look.get()}}}};
    }

    const io::Contact& contact = entrance_.open_port();
    if (!options_.remote_program.empty()) agent.front() = options_.remote_program;
    if (is_allocated) {
        if (!launch.step) launch.step = site_.enclosing->launch({.name = node->name, .slots = host.slots}, agent);
        launch.runner = launch.step->name.empty() ? launch.step->words.front() : launch.step->name;
        return {.child = {.command = launch.step->words, .death_signal = SIGTERM}};
    }
    // ssh forwards our standard input, so the key travels that way and the host needs no view of the pool's folder.
    agent.pop_back();
    agent.insert(agent.end(), launch.sealed_key.begin(), launch.sealed_key.end());
    if (launch.sealed_key.empty()) agent.emplace_back("--key-file=-");
    for (const std::string& address : contact.addresses) agent.push_back("--address=" + address);
    launch.runner = file_name(ssh_.front());
    launch.is_over_ssh = true;
    return {.child = over_ssh(ssh_, host, agent), .input = launch.sealed_key.empty() ? contact.key + "\n" : ""};
}

void Launcher::abandon(const std::string& ticket) {
    const auto found = launches_.find(ticket);
    if (found == launches_.end()) return;
    Launch& launch = found->second;
    if ((launch.is_started_here && !launch.command) || std::exchange(launch.abandoned, true)) return;
    if (!launch.command) {
        launch.timer = loop_.after({}, [this, ticket] { end(ticket, "its login was given up"); });
        return;
    }
    launch.command->signal(SIGTERM);
    launch.timer = loop_.after(grace, [this, &launch, ticket] { end(ticket, launch.runner + " had to be killed"); });
}

void Launcher::note_joined(const std::string& ticket, std::optional<NodeId> node) {
    const auto found = launches_.find(ticket);
    if (found == launches_.end() || std::exchange(found->second.joined, true)) return;
    Launch& launch = found->second;
    if (!launch.is_started_here && !launch.abandoned) launch.timer = {};
    if (launch.starter && launch.is_started_here) agents_log_in_ = false;
    launch.node = node;
    if (node && launch.is_login) logins_[*node] = 0;
    share_out_logins();
}

void Launcher::note_login_ended(const LoginEnded& ended) {
    const auto found = launches_.find(ended.ticket);
    if (found == launches_.end()) return;
    Launch& launch = found->second;
    if (!ended.errors.empty()) log_message(launch.request.host.name + ": " + ended.errors);
    if (launch.joined || launch.abandoned || launch.is_started_here) return;
    launch.sealed_key = sealed_key_options(ended.output, entrance_.open_port().key);
    start(ended.ticket);
}

void Launcher::note_left(const std::string& ticket, std::optional<NodeId> node) {
    if (node) logins_.erase(*node);
    const auto found = launches_.find(ticket);
    // A second agent with the same ticket is turned away, and the first goes on.
    if (found == launches_.end() || found->second.timer || found->second.node != node) return;
    found->second.timer =
        loop_.after(found->second.command ? clean_up_time : Duration(), [this, ticket] { abandon(ticket); });
}

bool Launcher::awaits_any() const {
    return std::ranges::any_of(launches_, [](const auto& launch) { return !launch.second.joined; });
}

void Launcher::abandon_unjoined() {
    for (const auto& [ticket, launch] : launches_) {
        if (!launch.joined) abandon(ticket);
    }
}

void Launcher::finish(const std::string& ticket, const io::CommandResult& result) {
    Launch& launch = launches_.at(ticket);
    if (!result.errors.empty()) log_message(launch.request.host.name + ": " + result.errors);
    if (launch.step && launch.step->next && !launch.abandoned) {
        try {
            launch.step = launch.step->next({result.exit.status, result.output, result.errors});
        } catch (const Error& error) {
            return end(ticket, launch.runner + " " + error.what());
        }
        return start(ticket);
    }
    if (!launch.joined && !launch.abandoned && launch.sealed_key.empty() && launch.is_over_ssh) {
        launch.sealed_key = sealed_key_options(result.output, entrance_.open_port().key);
        if (!launch.sealed_key.empty()) return start(ticket);
    }
    end(ticket, launch.runner + " " + result.describe());
}

void Launcher::end(const std::string& ticket, const std::string& cause) {
    const LaunchEnded ended{.ticket = ticket, .cause = cause};
    const Launch& launch = launches_.at(ticket);
    if (launch.is_started_here && launch.is_login) --own_logins_;
    if (launch.starter && logins_.contains(*launch.starter)) {
        --logins_.at(*launch.starter);
        tell_(*launch.starter, EndLogin{ticket});
    }
    launches_.erase(ended.ticket);
    share_out_logins();
    on_ended_(ended);
}

}  // namespace ductile::daemon
