#pragma once

// Small operations on descriptors and files. All descriptors made here close on exec. All throw Error.

#include <string>
#include <string_view>

#include "base/descriptor.hpp"

namespace ductile::io {

struct Pipe {
    Descriptor read_end;
    Descriptor write_end;
};
Pipe make_pipe();

void set_nonblocking(int fd);
/// Has the kernel send `signal` to a process, or to the group -`owner`, when something arrives on this socket or pipe
/// or its other end is closed.
void signal_on_activity(int fd, int owner, int signal);
/// Blocks until all is written. `what` names the descriptor in the error.
void write_all(int fd, std::string_view data, const std::string& what);
/// Appends what one read gives. False at the end of the input or on a failure; true if there is nothing yet.
bool read_some(int fd, std::string& into);
/// A file without a name that holds `content`, to be a child's standard input.
Descriptor memory_file(std::string_view content);

/// Closes every descriptor from `first` on, except `kept`. Async-signal-safe; does not throw.
void close_descriptors(int first, int kept);

/// For small files: refuses one that is larger than `limit`.
std::string read_file(const std::string& path, size_t limit);
/// The same for a file that the user has named, so that any failure is an InputError.
std::string read_input_file(const std::string& path, size_t limit);
/// Readers see the old content or the new. Only the owner may read it.
void replace_file(const std::string& path, std::string_view content);

}  // namespace ductile::io
