#include "link/line.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace ductile::link {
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
    bool was_left = false;
    for (; at + word_bytes <= unread_.size(); at += word_bytes) {
        Number number = 0;
        std::memcpy(&number, &unread_[at + 1], sizeof number);
        const auto word = static_cast<Word>(unread_[at]);
        hear(word, number);
        was_left = was_left || word == Word::withdraw;
    }
    unread_.erase(0, at);
    // The peer may have given this side up as silent.
    if (was_left && is_asking()) say(Word::stay);
}

void Line::hear(Word word, Number number) {
    // One that is always that slow must be met in the end.
    if (is_silent()) answering_time_ *= 2;
    answer_awaited_since_.reset();
    if (word == Word::call || word == Word::ask || word == Word::offer || word == Word::withdraw)
        peer_ = {.asks = number, .calls = word == Word::call, .offers = word == Word::offer};
    if (word == Word::knock) peer_knocks_ = true;
    if (word == Word::present) peer_.present_for = number;
    if (word == Word::promise) peer_.promises = number;
    if (word != Word::goodbye) return;
    // What follows is about the next exchange.
    peer_ = {};
    ++goodbyes_heard_;
}

bool Line::is_silent() const {
    return answer_awaited_since_ && monotonic_now() - *answer_awaited_since_ > answering_time_;
}

void Line::ask(Manner manner) {
    const bool serves = manner == Manner::serving;
    if (own_.calls || is_silent() || (serves && !peer_knocks_ && !is_wanted())) return;
    own_.calls = (manner == Manner::untimed || peer_.calls) && monotonic_now() - parted_ < trusting_time;
    if (own_.calls || !is_asking()) {
        own_.asks = ++last_question_;
        say(own_.calls ? Word::call : serves ? Word::offer : Word::ask, own_.asks);
    }
}

void Line::withdraw() {
    if (std::exchange(own_, {}).asks != 0) say(Word::withdraw);
}

void Line::knock() {
    if (!std::exchange(knocks_, true)) say(Word::knock);
}

void Line::negotiate(Manner manner, const std::function<void()>& roll_call) {
    ask(manner);
    if (!is_asking() || peer_.asks == 0 || has_promised() || has_begun()) return;
    if (!has_answered()) {
        roll_call();
        say(Word::present, own_.present_for = peer_.asks);
    }
    if (peer_.present_for == own_.asks) {
        say(Word::promise, own_.promises = peer_.asks);
    } else if (!answer_awaited_since_) {
        answer_awaited_since_ = monotonic_now();
    }
}

bool Line::has_begun() const {
    return (own_.calls && peer_.calls) || (has_promised() && peer_.promises == own_.asks) || peer_has_finished();
}

void Line::say_goodbye() {
    own_ = {};
    answering_time_ = first_answering_time;
    parted_ = monotonic_now();
    ++goodbyes_said_;
    say(Word::goodbye);
}

}  // namespace ductile::link
