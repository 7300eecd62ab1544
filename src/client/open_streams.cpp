#include "client/open_streams.hpp"

#include <stdio_ext.h>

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

// fflush(NULL) takes the lock of every stream, and a thread in fgets(stdin) holds one for as long as no input comes.
void flush_open_streams() noexcept {
    _IO_list_lock();
    for (void* place = _IO_iter_begin(); place != _IO_iter_end(); place = _IO_iter_next(place)) {
        FILE* const stream = _IO_iter_file(place);
        if (::__fpending(stream) > 0) static_cast<void>(std::fflush(stream));
    }
    _IO_list_unlock();
}

}  // namespace ductile::client
