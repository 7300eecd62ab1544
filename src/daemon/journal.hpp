#pragma once

// The file from which a shared pool's coordinator is made again after its death: a setup, a checkpoint, and all that
// the logic has taken in since. Only the release that wrote it reads it, and it is removed when the pool stops.

#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "base/packet.hpp"
#include "daemon/daemon.hpp"
#include "io/pool_folder.hpp"

namespace ductile::daemon {

/// What stays the same for all the coordinators of one pool.
struct PoolSetup {
    CoordinatorOptions options;  ///< With what was found at the site, and the port that was opened.
    std::string host;
    std::string key;
};

struct JournalContents {
    PoolSetup setup;
    std::vector<Packet> entries;  ///< The checkpoint comes first.
    size_t bytes = 0;             ///< Up to the end of the last whole entry.
};

/// Nothing if there is no journal, or if it is so old that nobody waits for its coordinator any more. An entry that is
/// torn at the end is left out. Throws Error for a journal that is damaged, or another release's.
std::optional<JournalContents> read_journal(const io::PoolFolder& pool);

[[noreturn]] void throw_unusable_journal(const io::PoolFolder& pool, const std::string& cause);

/// Whether the pool has such a journal, though its coordinator may be alive. Reads only the setup.
bool has_journal(const io::PoolFolder& pool);

/// All throw Error, as on a full disk.
class JournalWriter {
public:
    /// Replaces the pool's journal, in one step.
    JournalWriter(const io::PoolFolder& pool, const PoolSetup& setup, const Packet& checkpoint);
    /// Goes on with one that was read.
    JournalWriter(const io::PoolFolder& pool, const JournalContents& contents);

    void append(const Packet& entry);
    size_t size() const { return size_; }
    size_t checkpoint_size() const { return checkpoint_size_; }

    static void remove(const io::PoolFolder& pool);

private:
    void open();

    std::string path_;
    Descriptor file_;
    size_t size_ = 0;
    size_t checkpoint_size_ = 0;
};

/// A journal that has grown to this size without a checkpoint is given up.
constexpr size_t max_journal_bytes = size_t{1} << 30;

}  // namespace ductile::daemon
