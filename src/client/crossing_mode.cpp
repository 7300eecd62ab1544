#include "client/crossing_mode.hpp"

#include <unistd.h>

#include <cstdio>

#include "base/error.hpp"

namespace ductile::client {

void replace_standard_input(Descriptor input) {
    // Where the program has closed descriptor 0, the new one may have that number already, and is close-on-exec.
    const Descriptor spare(input.get() == STDIN_FILENO ? ::dup(input.release()) : input.release());
    if (::dup2(spare.get(), STDIN_FILENO) < 0) throw_errno("cannot take over standard input");
    std::clearerr(stdin);
}

}  // namespace ductile::client
