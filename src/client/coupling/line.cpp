#include "client/coupling/line.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace ductile::client {
namespace {

/// Both ends have one MPI, and so one byte order.
constexpr size_t word_bytes = 1 + sizeof(uint64_t);
/// For so long, the end of an exchange shows that its ranks live.
constexpr Duration trusting_time = std::chrono::milliseconds(10);

}  // namespace

void Line::say(Word word, Number number) {
    std::array<char, word_bytes> bytes{static_cast<char>(word)};
    std::memcpy(&bytes[1], &number, sizeof number);
    // A peer that leaves megabytes of questions unread gets a new line.
    if (::send(fd(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL) != std::ssize(bytes)) is_broken_ = true;
}

void Line::listen() {
    std::array<char, 64 * word_bytes> bytes{};
    for (auto count = std::ssize(bytes); count == std::ssize(bytes);) {
        count = ::recv(fd(), bytes.data(), bytes.size(), MSG_DONTWAIT);
        if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) is_broken_ = true;
        if (count > 0) unread_.append(bytes.data(), static_cast<size_t>(count));
    }
    size_t at = 0;
    for (; at + word_bytes <= unread_.size(); at += word_bytes) {
        Number number = 0;
        std::memcpy(&number, &unread_[at + 1], sizeof number);
        hear(static_cast<Word>(unread_[at]), number);
    }
    unread_.erase(0, at);
}

void Line::hear(Word word, Number number) {
    if (word == Word::call) {
        peer_.calls = true;
        peer_.wants_roll_call = number != 0;
    }
    if (word == Word::present) peer_.is_present = true;
    if (word == Word::knock) peer_knocks_ = true;
    if (word == Word::ask || word == Word::offer || word == Word::withdraw) {
        peer_.asks = number;
        peer_.offers = word == Word::offer;
    }
    if (word == Word::promise) peer_.promises = number;
    if (word != Word::goodbye) return;
    // What follows is about the next exchange.
    peer_ = {};
    ++goodbyes_heard_;
}

void Line::say_call(bool wants_roll_call) {
    if (std::exchange(own_.calls, true)) return;
    own_.wants_roll_call = wants_roll_call || monotonic_now() - parted_ > trusting_time;
    say(Word::call, own_.wants_roll_call ? 1 : 0);
}

void Line::say_present() {
    own_.is_present = true;
    say(Word::present);
}

void Line::put_question(Word word) {
    if (own_.asks == 0 && !own_.calls) say(word, own_.asks = ++last_question_);
}

void Line::knock() {
    if (!std::exchange(knocks_, true)) say(Word::knock);
}

void Line::offer() {
    if (peer_knocks_) put_question(Word::offer);
}

void Line::withdraw() {
    if (std::exchange(own_.asks, 0) != 0) say(Word::withdraw);
}

void Line::answer() {
    // A promise does not say whether the peer's call will want a roll call.
    if (is_agreed()) say_call(!peer_has_called());
    if (peer_.asks != 0 && !is_bound()) say(Word::promise, own_.promises = peer_.asks);
}

void Line::say_goodbye() {
    own_ = {};
    parted_ = monotonic_now();
    ++goodbyes_said_;
    say(Word::goodbye);
}

}  // namespace ductile::client
