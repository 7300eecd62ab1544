#include "network.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

namespace ductile::million {
namespace {

/// For the kernel and TLS, at each end.
constexpr Span time_per_message = std::chrono::microseconds(20);
constexpr Span time_per_hop = std::chrono::microseconds(50);
constexpr size_t bits_per_nanosecond = 10;

}  // namespace

Span processor_time() {
    timespec time{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + Span(time.tv_nsec);
}

void Agenda::run() {
    while (!events_.empty()) {
        const auto next = events_.extract(events_.begin());
        now_ = next.key();
        next.mapped()();
    }
}

void Party::advance() {
    const Span reading = processor_time();
    const Span spent = reading - std::exchange(last_reading_, reading);
    clock_ += spent;
    worked_ += spent;
}

void Party::work(const std::function<void()>& task) {
    clock_ = std::max(clock_, agenda_.now());
    last_reading_ = processor_time();
    task();
    advance();
}

void Party::send(Party& to, const Packet& packet) {
    std::string bytes = to_frame(packet);
    advance();
    std::shared_ptr<const std::string> frame = last_frame_.lock();
    if (!frame || *frame != bytes) last_frame_ = frame = std::make_shared<const std::string>(std::move(bytes));
    clock_ += time_per_message;
    bytes_ += frame->size();
    wire_free_ = std::max(wire_free_, clock_) + Span(8 * frame->size() / bits_per_nanosecond);
    agenda_.add(wire_free_ + time_per_hop, [this, &to, frame = std::move(frame)] {
        to.clock_ = std::max(to.clock_, agenda_.now()) + time_per_message;
        to.bytes_ += frame->size();
        to.receive(*this, from_frame(std::string_view(*frame).substr(frame_header_bytes)));
    });
    last_reading_ = processor_time();
}

}  // namespace ductile::million
