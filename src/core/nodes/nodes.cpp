#include "core/nodes/nodes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "core/job/members.hpp"

namespace ductile::core {
namespace {

constexpr std::string_view launch_ticket = "launch-";
/// For an answer that the other side gives by its own deadline, with a better cause than we could.
constexpr Duration answer_time = std::chrono::seconds(5);

}  // namespace

void Nodes::add(const std::vector<Host>& hosts, LinkId link) {
    Request& request = hosts.empty() ? state_.first_hosts : state_.requests.emplace_back();
    request.links.push_back(link);
    launch(hosts, request);
    context_.touch();
}

int Nodes::add(const std::vector<Host>& hosts) {
    launch(hosts, state_.requests.emplace_back(Request{.claim = ++state_.last_claim}));
    context_.touch();
    return state_.last_claim;
}

std::optional<std::string> Nodes::take_outcome(int claim) {
    const auto request = std::ranges::find(state_.requests, claim, &Request::claim);
    if (!request->tickets.empty()) return std::nullopt;
    std::string failures = join(request->failures, "\n");
    state_.requests.erase(request);
    return failures;
}

void Nodes::launch(const std::vector<Host>& hosts, Request& request) {
    std::set<std::string> on_their_way;
    for (const auto& [ticket, launch] : state_.launches) on_their_way.insert(launch.host);
    for (const Host& host : hosts) {
        if (state_.links.contains(host.name) || !on_their_way.insert(host.name).second) {
            request.failures.push_back(fmt::format("cannot add {}: it is in the pool already", host.name));
            continue;
        }
        const std::string ticket = fmt::format("{}{}", launch_ticket, ++state_.launched);
        state_.launches[ticket] = {host.name, context_.after(context_.settings().launch_timeout), state_.next_order++};
        request.tickets.insert(ticket);
        context_.send(shell_link, LaunchAgent{host, ticket});
    }
}

std::string Nodes::first_hosts_failure() const { return join(state_.first_hosts.failures, "\n"); }

std::optional<std::string> Nodes::objection_to(const AgentHello& hello) const {
    if (state_.closed) return "the pool is stopping";
    if (hello.ticket.starts_with(launch_ticket) && !state_.launches.contains(hello.ticket)) {
        return "the pool no longer waits for this agent";
    }
    if (hello.version != context_.settings().version) {
        return fmt::format("it has Ductile {}, and the pool has {}", hello.version, context_.settings().version);
    }
    if (!state_.machine.empty() && hello.machine != state_.machine) {
        return fmt::format("its processor type is {}, and the pool's is {}", hello.machine, state_.machine);
    }
    if (hello.name.empty()) return "it has no name";
    if (hello.slots < 1 || hello.slots > SizeSet::max_size) {
        return fmt::format("its {} slots are not from 1 to {}", hello.slots, SizeSet::max_size);
    }
    if (hello.gpus < 0 || hello.gpus > most_gpus) {
        return fmt::format("its {} GPUs are not from 0 to {}", hello.gpus, most_gpus);
    }
    return std::nullopt;
}

void Nodes::turn_away(LinkId link, const AgentHello& hello, const std::string& cause) {
    send_away(link, cause);
    refuse(hello.name, state_.launches.contains(hello.ticket) ? hello.ticket : "", cause);
}

void Nodes::receive(LinkId link, const AgentHello& hello, std::optional<int> order) {
    if (const auto objection = objection_to(hello)) return turn_away(link, hello, *objection);
    const auto launch = state_.launches.extract(hello.ticket);
    if (!order) order = launch ? launch.mapped().order : reserve_order();
    state_.machine = hello.machine;
    std::string node = hello.name;
    for (int copy = 2; !state_.links.emplace(node, link).second; ++copy) node = fmt::format("{}#{}", hello.name, copy);
    const PoolSettings& settings = context_.settings();
    state_.preparing[link] = {node, hello, context_.after(settings.setup_timeout + answer_time), *order};
    context_.send(link, AgentAccepted{node, settings.setup_script, settings.setup_timeout, settings.silence_timeout,
                                      *order, settings.fan_out});
}

void Nodes::receive(LinkId link, const NodePrepared& prepared) {
    if (!state_.preparing.contains(link)) return;
    if (!prepared.error.empty()) return refuse_newcomer(link, prepared.error);
    const Newcomer newcomer = std::move(state_.preparing.extract(link).mapped());
    state_.joined[link] = newcomer.node;
    context_.connect(newcomer.order, newcomer.node, link);
    const AgentHello& hello = newcomer.hello;
    const bool takes_hwthreads = hello.counted_slots && context_.settings().counts_hwthreads;
    const int slots = takes_hwthreads ? std::clamp(hello.hardware.hwthreads, 1, SizeSet::max_size) : hello.slots;
    context_.record(
        NodeJoined{newcomer.node, slots, hello.ticket, newcomer.order, hello.memory, hello.gpus, hello.hardware});
    for (auto& [id, job] : jobs_) node_joined(context_, job, newcomer.node);
    settle(hello.ticket, std::nullopt);
}

void Nodes::receive(const LaunchEnded& ended) {
    const auto launch = state_.launches.find(ended.ticket);
    if (launch == state_.launches.end()) return;
    const std::string late =
        fmt::format("its agent did not dial in within {}; ", format_duration(context_.settings().launch_timeout));
    refuse(launch->second.host, ended.ticket, (launch->second.abandoned ? late : "") + ended.cause);
}

void Nodes::send_away(LinkId link, const std::string& cause) {
    context_.send(link, Dismiss{cause});
    context_.send(shell_link, Disconnect{link});
}

void Nodes::refuse(const std::string& node, const std::string& ticket, const std::string& cause) {
    context_.record(NodeRefused{node, cause});
    settle(ticket, fmt::format("cannot add {}: {}", node, cause));
    state_.launches.erase(ticket);
}

void Nodes::refuse_newcomer(LinkId link, const std::string& cause) {
    const Newcomer newcomer = std::move(state_.preparing.extract(link).mapped());
    state_.links.erase(newcomer.node);
    send_away(link, cause);
    refuse(newcomer.node, newcomer.hello.ticket, cause);
}

void Nodes::settle(const std::string& ticket, const std::optional<std::string>& failure) {
    const auto settle_in = [&](Request& request) {
        if (request.tickets.erase(ticket) == 1 && failure) request.failures.push_back(*failure);
    };
    settle_in(state_.first_hosts);
    std::for_each(state_.requests.begin(), state_.requests.end(), settle_in);
}

bool Nodes::answer(Request& request) {
    if (!request.tickets.empty()) return false;
    for (const LinkId link : request.links) {
        context_.finish(link, request.failures.empty() ? 0 : 1, join(request.failures, "\n"));
    }
    request.links.clear();
    return true;
}

const std::string* Nodes::node_at(LinkId link) const {
    const auto found = state_.joined.find(link);
    return found == state_.joined.end() ? nullptr : &found->second;
}

void Nodes::link_closed(LinkId link, const std::string& cause) {
    if (state_.preparing.contains(link)) refuse_newcomer(link, cause);
    if (state_.joined.contains(link)) remove(link, cause);
}

void Nodes::dismiss(const std::string& node, const std::string& cause) {
    if (!context_.pool().nodes.contains(node)) return;
    send_away(state_.links.at(node), "");
    remove(state_.links.at(node), cause);
}

void Nodes::expel(const std::string& node, const std::string& cause) {
    context_.send(NodeNames{node}, Dismiss{});
    context_.mute(node);
    state_.expelled[node] = cause;
}

void Nodes::remove(LinkId link, const std::string& last_cause) {
    const std::string node = std::move(state_.joined.extract(link).mapped());
    state_.links.erase(node);
    const auto expulsion = state_.expelled.extract(node);
    const std::string& cause = expulsion ? expulsion.mapped() : last_cause;
    context_.disconnect(node);
    for (auto& [id, job] : jobs_) node_leaves(context_, job, node, cause);
    context_.record(NodeLeft{node, cause});
}

void Nodes::close_doors() {
    state_.closed = true;
    while (!state_.preparing.empty()) refuse_newcomer(state_.preparing.begin()->first, "the pool is stopping");
    for (const auto& [ticket, launch] : std::map(state_.launches)) {
        context_.send(shell_link, AbandonLaunch{ticket});
        refuse(launch.host, ticket, "the pool is stopping");
    }
}

void Nodes::review() {
    std::vector<LaunchEnded> silent;
    for (auto& [ticket, launch] : state_.launches) {
        if (!context_.due(launch.deadline)) continue;
        if (launch.abandoned) {
            silent.push_back({ticket, "the command that was to start it does not end"});
            continue;
        }
        launch.abandoned = true;
        launch.deadline = context_.after(answer_time);
        context_.send(shell_link, AbandonLaunch{ticket});
    }
    for (const LaunchEnded& ended : silent) receive(ended);

    for (auto next = state_.preparing.begin(); next != state_.preparing.end();) {
        const auto& [link, newcomer] = *next++;
        if (!context_.due(newcomer.deadline)) continue;
        refuse_newcomer(link, "its set-up did not end within " + format_duration(context_.settings().setup_timeout));
    }

    answer(state_.first_hosts);
    state_.requests.remove_if([this](Request& request) { return answer(request) && !request.claim; });
}

}  // namespace ductile::core
