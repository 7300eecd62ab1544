#include "client/session/agent_link.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <charconv>
#include <cstdio>

#include "base/error.hpp"
#include "client/elf/mpi_library.hpp"
#include "client/renewal/environment.hpp"
#include "client/session/progress.hpp"

namespace ductile::client {
namespace {

std::atomic<AgentLink*> current_link{nullptr};

Descriptor inherited_socket(const std::string& number) {
    int fd = -1;
    std::from_chars(number.data(), number.data() + number.size(), fd);
    int domain = 0;
    socklen_t length = sizeof domain;
    if (::getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &length) != 0 || domain != AF_UNIX) {
        throw Error(std::string(link::descriptor_variable) + " is " + number +
                    ", which is not the socket that `ductile run` passed on; a script that starts this program must "
                    "leave its descriptors open");
    }
    ::fcntl(fd, F_SETFD, FD_CLOEXEC);
    return Descriptor(fd);
}

}  // namespace

AgentLink* AgentLink::connect() {
    const auto number = variable(link::descriptor_variable);
    if (!number) return nullptr;
    // Never destroyed: other threads and exit handlers may use it to the last.
    current_link = new AgentLink(inherited_socket(*number));
    // A program that this rank starts is not the rank.
    set_variable(link::descriptor_variable, std::nullopt);
    return current_link;
}

AgentLink* AgentLink::current() { return current_link; }

AgentLink::AgentLink(Descriptor socket) : channel_(std::move(socket)) {
    link::Delivery answer =
        ask(link::Hello{.protocol = is_open_mpi ? link::LaunchProtocol::pmix : link::LaunchProtocol::pmi1});
    welcome_ = expect<link::Welcome>(answer);
    page_ = link::map_page(answer.descriptors.at(0));
    events_ = std::move(answer.descriptors.at(1));
}

void AgentLink::tell(const Packet& message, std::vector<Descriptor> descriptors) {
    const std::scoped_lock lock(sending_);
    channel_.send(message, std::move(descriptors));
    if (!channel_.flush_until(monotonic_now() + welcome_.patience)) {
        throw Error("the agent of this node has not taken \"" + message.kind() + "\" within " +
                    format_duration(welcome_.patience));
    }
}

link::Delivery AgentLink::ask(const Packet& question) {
    const auto give_up = [&] {
        throw Error("the agent of this node has not answered \"" + question.kind() + "\" within " +
                    format_duration(welcome_.patience));
    };
    return ask_until(question, {}, welcome_.patience, give_up);
}

link::Delivery AgentLink::await(const Packet& question, const std::function<void()>& idle,
                                std::vector<Descriptor> descriptors) {
    return ask_until(question, std::move(descriptors),
                     idle ? Duration(std::chrono::milliseconds(1)) : std::chrono::hours(1), idle);
}

link::Cross AgentLink::await_commit() { return expect<link::Cross>(await(link::Ready{})); }

link::Delivery AgentLink::ask_until(const Packet& question, std::vector<Descriptor> descriptors, Duration period,
                                    const std::function<void()>& after_period) {
    const std::scoped_lock lock(asking_);
    tell(question, std::move(descriptors));
    while (true) {
        if (auto answer = channel_.receive_until(monotonic_now() + period)) return *std::move(answer);
        if (channel_.is_closed()) throw Error("the agent of this node has gone");
        if (after_period) after_period();
    }
}

void AgentLink::throw_unexpected(const Packet& answer) {
    throw Error("the agent of this node answered \"" + answer.kind() + "\" out of turn");
}

bool AgentLink::fail(const std::string& cause) noexcept {
    try {
        tell(link::Fail{.cause = cause});
        // Exiting at once would let the other ranks' complaints about a lost peer overtake the cause.
        return !link::wait_until(channel_.fd(), POLLRDHUP, monotonic_now() + std::chrono::seconds(10));
    } catch (const std::exception&) {
        return false;
    }
}

void AgentLink::leave() {
    tell(link::Left{});
    current_link = nullptr;
}

void warn(const std::string& topic, const std::string& text) {
    if (AgentLink* agent = AgentLink::current()) return agent->tell(link::Warn{.topic = topic, .text = text});
    static_cast<void>(std::fprintf(stderr, "ductile: warning: %s\n", text.c_str()));
}

void note_progress() noexcept {
    if (const AgentLink* agent = AgentLink::current()) agent->page().progress.fetch_add(1, std::memory_order_relaxed);
}

ProgramsTurn::ProgramsTurn() noexcept {
    if (const AgentLink* agent = AgentLink::current()) ++agent->page().callbacks;
}

ProgramsTurn::~ProgramsTurn() {
    if (const AgentLink* agent = AgentLink::current()) --agent->page().callbacks;
    note_progress();
}

}  // namespace ductile::client
