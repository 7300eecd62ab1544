#pragma once

// Hosts on a modelled network, all in one thread. Each has a clock of its own, which advances by the processor time
// that its work really takes, and by the model's costs for its messages.

#include <chrono>
#include <functional>
#include <map>
#include <memory>

#include "base/packet.hpp"

namespace ductile::million {

using Span = std::chrono::nanoseconds;

Span processor_time();

/// What is to happen, by the modelled time.
class Agenda {
public:
    void add(Span time, std::function<void()> event) { events_.emplace(time, std::move(event)); }
    /// Until nothing is left.
    void run();
    Span now() const { return now_; }

private:
    std::multimap<Span, std::function<void()>> events_;
    Span now_{};
};

class Party {
public:
    explicit Party(Agenda& agenda) : agenda_(agenda) {}
    Party(const Party&) = delete;
    Party& operator=(const Party&) = delete;
    virtual ~Party() = default;

    Span clock() const { return clock_; }
    Span worked() const { return worked_; }
    /// Sent and received.
    size_t bytes() const { return bytes_; }

protected:
    virtual void receive(Party& from, const Packet& packet) = 0;
    /// Whatever else it does takes no time.
    void work(const std::function<void()>& task);
    /// Within `work`.
    void send(Party& to, const Packet& packet);
    /// Once it has dealt with the messages that have come by now.
    void soon(std::function<void()> task) { agenda_.add(clock_, std::move(task)); }

private:
    void advance();

    Agenda& agenda_;
    /// Equal frames on their way share their bytes, which would otherwise count as the coordinator's memory.
    std::weak_ptr<const std::string> last_frame_;
    Span clock_{};
    Span wire_free_{};
    Span last_reading_{};
    Span worked_{};
    size_t bytes_ = 0;
};

}  // namespace ductile::million
