#pragma once

#include <optional>
#include <string>

namespace ductile::client {

/// Before a resize or snapshot, lets the library in src/files tell the agent how this process's files are to be
/// continued. If another process is to do that and cannot, gives the cause.
std::string list_open_files(bool passes_them_on);

/// Tells the library in src/files, if the agent has preloaded it, that the process is between two epochs. What MPI
/// opens meanwhile is not the program's, and afterwards another process may go on with the program's files.
class BetweenEpochs {
public:
    BetweenEpochs();
    ~BetweenEpochs();
    BetweenEpochs(const BetweenEpochs&) = delete;
    BetweenEpochs& operator=(const BetweenEpochs&) = delete;

    /// Takes and returns the answer of ductile_next_epoch.
    bool end(bool begins_epoch) { return begins_epoch_.emplace(begins_epoch); }

private:
    std::optional<bool> begins_epoch_;  ///< Nothing if the call has failed.
};

}  // namespace ductile::client
