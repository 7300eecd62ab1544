#include "client/renewal/signals.hpp"

#include <algorithm>

#include "client/elf/mpi_library.hpp"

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

/// Whether `action` has replaced `earlier` through another thread of the program, while MPI started or ended. A
/// handler is known by where its code lies; that of an unloaded plugin lies nowhere.
bool is_programs_change(const struct sigaction& action, const struct sigaction& earlier) {
    if (action.sa_handler == earlier.sa_handler || action.sa_handler == SIG_DFL) return false;
    if (action.sa_handler == SIG_IGN) return earlier.sa_handler == SIG_DFL;
    return std::ranges::any_of(loaded_objects(), [&action](const LoadedObject& object) {
        return object.contains(reinterpret_cast<void*>(action.sa_handler)) && !serves_mpi(object);
    });
}

}  // namespace

void SignalKeeper::before_init() {
    for (int signal = 1; signal < NSIG; ++signal) programs_[signal] = action_of(signal);
    before_init_ = programs_;
}

void SignalKeeper::after_init() {
    for (int signal = 1; signal < NSIG; ++signal) {
        const struct sigaction action = action_of(signal);
        if (is_programs_change(action, programs_[signal])) programs_[signal] = action;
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
    for (int signal = 1; signal < NSIG; ++signal) {
        // MPI may have put back what it found at its start.
        if (!is_programs_change(action_of(signal), before_init_[signal])) restore(signal, programs_[signal]);
    }
}

}  // namespace ductile::client
