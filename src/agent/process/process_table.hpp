#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace ductile::agent {

/// A snapshot of this host's processes. A rank may be a wrapper script, so what concerns it concerns its descendants.
class ProcessTable {
public:
    ProcessTable();

    /// The process and those of its descendants that have not exited, parents first.
    std::vector<int> family(int pid) const;
    /// By a signal or a debugger.
    bool is_stopped(int pid) const { return is_suspended(pid) || (states_.contains(pid) && states_.at(pid) == 't'); }
    /// By a signal alone.
    bool is_suspended(int pid) const { return states_.contains(pid) && states_.at(pid) == 'T'; }

private:
    std::map<int, char> states_;
    std::multimap<int, int> children_;  ///< Those that have not exited.
};

/// Whether it has ended or begun to. That is so before its peers can see its sockets close.
bool is_dying(int pid);

/// Signs that a process is at work. The counts only rise.
struct Activity {
    uint64_t storage_bytes = 0;
    uint64_t events =
        0;  ///< Tenths of a second of processor time, bytes read and written, wake-ups of the main thread.
    bool waits_for_disk = false;
    bool sleeps = false;  ///< For a set time.
};
Activity activity_of(int pid);

enum class Disposition { fatal, ignored, handled };
/// Of a signal that ends a process by default. One that is blocked counts as handled, as sigwait needs that.
Disposition disposition_of(int pid, int signal);

/// The numbers among a folder's entries, such as the threads in /proc/PID/task. None when it cannot be read.
std::vector<int> numbered_entries(const char* folder);

}  // namespace ductile::agent
