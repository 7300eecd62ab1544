#include "client/renewal/signals.hpp"

namespace ductile::client {
namespace {

struct sigaction action_of(int signal) {
    struct sigaction action {};
    ::sigaction(signal, nullptr, &action);
    return action;
}

/// Only where it differs, which leaves out the signals that cannot be caught.
void restore(int signal, const struct sigaction& action) {
    if (action_of(signal).sa_handler != action.sa_handler) ::sigaction(signal, &action, nullptr);
}

}  // namespace

void SignalKeeper::before_init() {
    for (int signal = 1; signal < NSIG; ++signal) programs_[signal] = action_of(signal);
}

void SignalKeeper::after_init() {
    for (int signal = 1; signal < NSIG; ++signal) {
        if (programs_[signal].sa_handler != SIG_DFL) restore(signal, programs_[signal]);
        after_init_[signal] = action_of(signal);
    }
}

void SignalKeeper::before_finalize() {
    for (int signal = 1; signal < NSIG; ++signal) {
        const struct sigaction action = action_of(signal);
        if (action.sa_handler != after_init_[signal].sa_handler) programs_[signal] = action;
    }
}

void SignalKeeper::after_finalize() const {
    for (int signal = 1; signal < NSIG; ++signal) restore(signal, programs_[signal]);
}

}  // namespace ductile::client
