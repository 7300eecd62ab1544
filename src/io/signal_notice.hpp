#pragma once

#include <cstddef>

#include "base/descriptor.hpp"

namespace ductile::io {

/// Makes a descriptor readable whenever a signal arrives, on whichever thread. Any number of these may exist for one
/// signal; libevent's own signal events would serve only one loop of a process.
class SignalNotice {
public:
    explicit SignalNotice(int signal);
    ~SignalNotice();
    SignalNotice(const SignalNotice&) = delete;
    SignalNotice& operator=(const SignalNotice&) = delete;

    int fd() const { return arrivals_.get(); }
    /// The descriptor is no longer readable.
    void clear() const;

private:
    int signal_;
    size_t slot_ = 0;
    Descriptor arrivals_;
};

/// For a process that was just forked: default dispositions, nothing blocked, and the parent's notices forgotten.
/// Async-signal-safe.
void reset_signals();

}  // namespace ductile::io
