#include "agent/files/note_pipe.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <cstring>

#include "base/error.hpp"

namespace ductile::agent {

NotePipe::NotePipe(io::EventLoop& loop, const std::string& path, OnNote on_note) : on_note_(std::move(on_note)) {
    // As its own writer, it never reads the end of the file.
    if (::mkfifo(path.c_str(), 0600) == 0) fifo_.reset(::open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
    if (!fifo_) throw_errno("cannot make the FIFO " + path);
    readable_ = loop.when_readable(fifo_.get(), [this] { drain(); });
}

void NotePipe::drain() {
    // Notes are written whole, so this many bytes are whole notes.
    int waiting = 0;
    if (::ioctl(fifo_.get(), FIONREAD, &waiting) != 0 || waiting == 0) return;
    std::string bytes(static_cast<size_t>(waiting), '\0');
    if (::read(fifo_.get(), bytes.data(), bytes.size()) != waiting) return;
    FileNote note{};
    for (size_t at = 0; at + sizeof note <= bytes.size(); at += sizeof note + note.path_length) {
        std::memcpy(&note, &bytes[at], sizeof note);
        on_note_(note, bytes.substr(at + sizeof note, note.path_length));
    }
}

}  // namespace ductile::agent
