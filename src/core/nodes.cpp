#include "core/nodes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace ductile::core {
namespace {

constexpr std::string_view launch_ticket = "launch-";
/// For an answer that the other side gives by its own deadline, with a better cause than we could.
constexpr Duration answer_time = std::chrono::seconds(5);

}  // namespace

void Nodes::launch_first_hosts() { launch(context_.settings().hosts, first_hosts_); }

void Nodes::add(const std::vector<Host>& hosts, LinkId link) {
    Request& request = hosts.empty() ? first_hosts_ : requests_.emplace_back();
    request.links.push_back(link);
    launch(hosts, request);
    context_.touch();
}

void Nodes::add(const std::vector<Host>& hosts, std::function<void(const std::string& failures)> on_done) {
    launch(hosts, requests_.emplace_back(Request{.on_done = std::move(on_done)}));
    context_.touch();
}

void Nodes::launch(const std::vector<Host>& hosts, Request& request) {
    for (const Host& host : hosts) {
        const bool on_its_way = std::any_of(launches_.begin(), launches_.end(),
                                            [&](const auto& launch) { return launch.second.host == host.name; });
        if (on_its_way || is_taken(host.name)) {
            request.failures.push_back(fmt::format("cannot add {}: it is in the pool already", host.name));
            continue;
        }
        const std::string ticket = fmt::format("{}{}", launch_ticket, ++launched_);
        launches_[ticket] = {host.name, context_.after(context_.settings().launch_timeout), next_order_++};
        request.tickets.insert(ticket);
        context_.send(shell_link, LaunchAgent{host, ticket});
    }
}

std::string Nodes::first_hosts_failure() const { return join(first_hosts_.failures, "\n"); }

bool Nodes::is_taken(const std::string& name) const {
    return context_.state().nodes.contains(name) ||
           std::any_of(preparing_.begin(), preparing_.end(), [&](const auto& p) { return p.second.node == name; });
}

std::optional<std::string> Nodes::objection_to(const AgentHello& hello) const {
    if (closed_) return "the pool is stopping";
    if (hello.ticket.starts_with(launch_ticket) && !launches_.contains(hello.ticket)) {
        return "the pool no longer waits for this agent";
    }
    if (hello.version != context_.settings().version) {
        return fmt::format("it has Ductile {}, and the pool has {}", hello.version, context_.settings().version);
    }
    if (!machine_.empty() && hello.machine != machine_) {
        return fmt::format("its processor type is {}, and the pool's is {}", hello.machine, machine_);
    }
    if (hello.name.empty()) return "it has no name";
    if (hello.slots < 1 || hello.slots > SizeSet::max_size) {
        return fmt::format("its {} slots are not from 1 to {}", hello.slots, SizeSet::max_size);
    }
    return std::nullopt;
}

void Nodes::turn_away(LinkId link, const AgentHello& hello, const std::string& cause) {
    send_away(link, cause);
    refuse(hello.name, launches_.contains(hello.ticket) ? hello.ticket : "", cause);
}

void Nodes::receive(LinkId link, const AgentHello& hello) {
    if (const auto objection = objection_to(hello)) return turn_away(link, hello, *objection);
    const auto launch = launches_.extract(hello.ticket);
    machine_ = hello.machine;
    std::string node = hello.name;
    for (int copy = 2; is_taken(node); ++copy) node = fmt::format("{}#{}", hello.name, copy);
    const PoolSettings& settings = context_.settings();
    preparing_[link] = {node, hello, context_.after(settings.setup_timeout + answer_time),
                        launch ? launch.mapped().order : next_order_++};
    context_.send(link, AgentAccepted{node, settings.setup_script, settings.setup_timeout, settings.silence_timeout});
}

void Nodes::receive(LinkId link, const NodePrepared& prepared) {
    if (!preparing_.contains(link)) return;
    if (!prepared.error.empty()) return refuse_newcomer(link, prepared.error);
    const Newcomer newcomer = std::move(preparing_.extract(link).mapped());
    joined_[link] = newcomer.node;
    context_.connect(newcomer.node, link);
    context_.record(
        NodeJoined{newcomer.node, newcomer.hello.slots, newcomer.hello.ticket, newcomer.order, newcomer.hello.memory});
    for (auto& [id, job] : jobs_) job.node_joined(newcomer.node);
    settle(newcomer.hello.ticket, std::nullopt);
}

void Nodes::receive(const LaunchEnded& ended) {
    const auto launch = launches_.find(ended.ticket);
    if (launch == launches_.end()) return;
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
    launches_.erase(ticket);
}

void Nodes::refuse_newcomer(LinkId link, const std::string& cause) {
    const Newcomer newcomer = std::move(preparing_.extract(link).mapped());
    send_away(link, cause);
    refuse(newcomer.node, newcomer.hello.ticket, cause);
}

void Nodes::settle(const std::string& ticket, const std::optional<std::string>& failure) {
    const auto settle_in = [&](Request& request) {
        if (request.tickets.erase(ticket) == 1 && failure) request.failures.push_back(*failure);
    };
    settle_in(first_hosts_);
    std::for_each(requests_.begin(), requests_.end(), settle_in);
}

bool Nodes::answer(Request& request) {
    if (!request.tickets.empty()) return false;
    for (const LinkId link : request.links) {
        context_.finish(link, request.failures.empty() ? 0 : 1, join(request.failures, "\n"));
    }
    if (request.on_done) request.on_done(join(request.failures, "\n"));
    request.links.clear();
    return true;
}

const std::string* Nodes::node_at(LinkId link) const {
    const auto found = joined_.find(link);
    return found == joined_.end() ? nullptr : &found->second;
}

void Nodes::link_closed(LinkId link, const std::string& cause) {
    if (preparing_.contains(link)) refuse_newcomer(link, cause);
    if (joined_.contains(link)) remove(link, cause);
}

void Nodes::dismiss(const std::string& node, const std::string& cause) {
    const auto found = std::find_if(joined_.begin(), joined_.end(), [&](const auto& j) { return j.second == node; });
    if (found == joined_.end()) return;
    send_away(found->first, "");
    remove(found->first, cause);
}

void Nodes::expel(const std::string& node, const std::string& cause) {
    context_.send(NodeNames{node}, Dismiss{});
    context_.disconnect(node);
    expelled_[node] = cause;
}

void Nodes::remove(LinkId link, const std::string& last_cause) {
    const std::string node = std::move(joined_.extract(link).mapped());
    const auto expulsion = expelled_.extract(node);
    const std::string& cause = expulsion ? expulsion.mapped() : last_cause;
    context_.disconnect(node);
    for (auto& [id, job] : jobs_) job.node_leaves(node, cause);
    context_.record(NodeLeft{node, cause});
}

void Nodes::close_doors() {
    closed_ = true;
    while (!preparing_.empty()) refuse_newcomer(preparing_.begin()->first, "the pool is stopping");
    for (const auto& [ticket, launch] : std::map(launches_)) {
        context_.send(shell_link, AbandonLaunch{ticket});
        refuse(launch.host, ticket, "the pool is stopping");
    }
}

void Nodes::review() {
    std::vector<LaunchEnded> silent;
    for (auto& [ticket, launch] : launches_) {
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

    std::vector<LinkId> late;
    for (const auto& [link, newcomer] : preparing_) {
        if (context_.due(newcomer.deadline)) late.push_back(link);
    }
    for (const LinkId link : late) {
        refuse_newcomer(link, "its set-up did not end within " + format_duration(context_.settings().setup_timeout));
    }

    answer(first_hosts_);
    requests_.remove_if([this](Request& request) { return answer(request); });
}

}  // namespace ductile::core
