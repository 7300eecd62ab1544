#include "client/streams/runtimes.hpp"

#include <stdio_ext.h>
#include <unistd.h>

#include <cstdio>

// glibc has exported these since 2.2, and no longer has a header for them.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
extern "C" {
void _IO_list_lock();
void _IO_list_unlock();
void* _IO_iter_begin();
void* _IO_iter_end();
void* _IO_iter_next(void* place);
FILE* _IO_iter_file(void* place);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

namespace ductile::client {
namespace {

/// Takes no stream's lock: a thread in fgets(stdin) holds one for as long as no input comes.
template <class Visit>
void for_each_c_stream(Visit visit) {
    _IO_list_lock();
    for (void* place = _IO_iter_begin(); place != _IO_iter_end(); place = _IO_iter_next(place)) {
        visit(_IO_iter_file(place));
    }
    _IO_list_unlock();
}

bool reads_standard_input(FILE* stream) { return ::fileno_unlocked(stream) == STDIN_FILENO && ::__freading(stream); }

}  // namespace

void flush_c_streams() noexcept {
    for_each_c_stream([](FILE* stream) {
        if (::__fpending(stream) > 0) static_cast<void>(std::fflush(stream));
    });
}

size_t unread_c_input() {
    // After an ungetc that does not fit the buffer, the stream reads from a second one, and the first is set aside.
    constexpr int is_in_backup = 0x100;
    ptrdiff_t unread = 0;
    for_each_c_stream([&unread](FILE* stream) {
        if (!reads_standard_input(stream)) return;
        unread += stream->_IO_read_end - stream->_IO_read_ptr;
        if ((stream->_flags & is_in_backup) != 0) unread += stream->_IO_save_end - stream->_IO_save_base;
    });
    return static_cast<size_t>(unread);
}

void forget_c_input() {
    for_each_c_stream([](FILE* stream) {
        // A stream that a thread waits on is empty.
        if (!reads_standard_input(stream) || ::ftrylockfile(stream) != 0) return;
        ::__fpurge(stream);
        std::clearerr(stream);
        ::funlockfile(stream);
    });
}

}  // namespace ductile::client
