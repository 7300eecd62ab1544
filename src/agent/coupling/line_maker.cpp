#include "agent/coupling/line_maker.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/sockets.hpp"

namespace ductile::agent {
namespace {

constexpr Duration line_timeout = std::chrono::seconds(15);
constexpr size_t most_line_candidates = 64;

}  // namespace

std::vector<std::string> LineMaker::listen(const std::string& address, const std::string& key) {
    other_half_ = key.substr(0, key.size() / 2);
    own_half_ = key.substr(key.size() / 2);
    listener_ = io::listen_tcp(address);
    accepting_ = loop_.when_readable(listener_.get(), [this] { accept(); });
    return io::addresses_of(listener_.get());
}

void LineMaker::accept() {
    Descriptor socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    // Without a descriptor to spare, the loop would spin.
    if (!socket) return errno == EMFILE || errno == ENFILE ? stop() : void();
    io::send_without_delay(socket.get());
    if (candidates_.size() == most_line_candidates) candidates_.erase(candidates_.begin());
    Candidate& candidate = candidates_[++last_number_] = {std::move(socket)};
    candidate.watch = loop_.when_readable(candidate.socket.get(), [this, number = last_number_] { read(number); });
}

void LineMaker::dial(const std::vector<std::string>& addresses, const std::string& key, OnFailed on_failed) {
    own_half_ = key.substr(0, key.size() / 2);
    other_half_ = key.substr(key.size() / 2);
    on_failed_ = std::move(on_failed);
    for (const std::string& address : addresses) {
        try {
            Descriptor socket = io::begin_connecting(io::resolve(address, io::Purpose::dial).at(0));
            Candidate& candidate = candidates_[++last_number_] = {std::move(socket)};
            candidate.watch =
                loop_.when_writable(candidate.socket.get(), [this, number = last_number_] { greet(number); });
        } catch (const Error& error) {
            last_cause_ = error.what();
        }
    }
    // A refusal waits for the deadline too. It mostly means that the peer has just gone, and then this is called off.
    deadline_ = loop_.after(line_timeout, [this, addresses] {
        const std::string cause = candidates_.empty() ? last_cause_ : "no answer in " + format_duration(line_timeout);
        stop();
        on_failed_(fmt::format("{} ({})", cause, join(addresses, ", ")));
    });
}

void LineMaker::greet(int number) {
    Candidate& candidate = candidates_.at(number);
    try {
        io::finish_connecting(candidate.socket.get());
    } catch (const Error& error) {
        return drop(number, error.what());
    }
    ::send(candidate.socket.get(), own_half_.data(), own_half_.size(), MSG_NOSIGNAL);
    candidate.watch = loop_.when_readable(candidate.socket.get(), [this, number] { read(number); });
}

// What follows the key is for the rank.
void LineMaker::read(int number) {
    Candidate& candidate = candidates_.at(number);
    std::string bytes(other_half_.size() - candidate.heard.size(), '\0');
    const ssize_t count = ::recv(candidate.socket.get(), bytes.data(), bytes.size(), 0);
    if (count < 0 && errno == EAGAIN) return;
    if (count <= 0) return drop(number, "it was closed");
    candidate.heard.append(bytes, 0, static_cast<size_t>(count));
    if (candidate.heard.size() < other_half_.size()) return;
    if (candidate.heard != other_half_) return drop(number, "another program answered");

    if (listener_) ::send(candidate.socket.get(), own_half_.data(), own_half_.size(), MSG_NOSIGNAL);
    Descriptor line = std::move(candidate.socket);
    stop();
    on_made_(std::move(line));
}

void LineMaker::drop(int number, const std::string& cause) {
    last_cause_ = cause;
    candidates_.erase(number);
}

void LineMaker::stop() {
    candidates_.clear();
    accepting_.cancel();
    deadline_.cancel();
    listener_.reset();
}

}  // namespace ductile::agent
