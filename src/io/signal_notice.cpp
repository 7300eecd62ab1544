#include "io/signal_notice.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

#include "base/error.hpp"

namespace ductile::io {
namespace {

/// A loop takes one for each signal that it watches.
struct Slot {
    std::atomic<int> signal{0};
    std::atomic<int> fd{-1};
};

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): a signal handler can reach nothing else
std::array<Slot, 128> slots;
std::array<struct sigaction, NSIG> earlier_actions;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

void notify(int signal) {
    const int saved_errno = errno;
    for (const Slot& slot : slots) {
        if (slot.signal == signal) eventfd_write(slot.fd, 1);
    }
    errno = saved_errno;
}

bool is_noticed(int signal) {
    return std::ranges::any_of(slots, [signal](const Slot& slot) { return slot.signal == signal; });
}

}  // namespace

SignalNotice::SignalNotice(int signal) : signal_(signal), arrivals_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!arrivals_) throw_errno("cannot watch for signals");
    while (slot_ < slots.size() && slots.at(slot_).signal != 0) ++slot_;
    if (slot_ == slots.size()) throw Error("cannot watch for more than " + std::to_string(slots.size()) + " signals");

    const bool is_first = !is_noticed(signal);
    slots.at(slot_).fd = fd();
    slots.at(slot_).signal = signal;
    if (!is_first) return;

    struct sigaction action = {};
    action.sa_handler = notify;
    action.sa_flags = SA_RESTART;
    if (signal >= NSIG || sigaction(signal, &action, &earlier_actions.at(signal)) != 0) {
        slots.at(slot_).signal = 0;
        throw Error("signal " + std::to_string(signal) + " cannot be caught");
    }
    // A batch system may have started us with it blocked.
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
}

SignalNotice::~SignalNotice() {
    slots[slot_].signal = 0;
    if (!is_noticed(signal_)) sigaction(signal_, &earlier_actions[signal_], nullptr);
}

void SignalNotice::clear() const {
    eventfd_t count = 0;
    eventfd_read(fd(), &count);
}

void reset_signals() {
    struct sigaction action = {};
    action.sa_handler = SIG_DFL;
    for (int signal = 1; signal < NSIG; ++signal) sigaction(signal, &action, nullptr);
    for (Slot& slot : slots) slot.signal = 0;
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace ductile::io
