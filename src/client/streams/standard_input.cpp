#include "client/streams/standard_input.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "client/streams/runtimes.hpp"

namespace ductile::client {

// Fortran reads through C's stdin.
size_t unread_standard_input() { return unread_c_input() + unread_cpp_input() + unread_binding_input(); }

void forget_standard_input() {
    forget_c_input();
    forget_cpp_input();
    forget_fortran_input();
    forget_binding_input();
}

std::optional<uint64_t> position_in_input_file() {
    struct stat status {};
    if (::fstat(STDIN_FILENO, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    if (const auto position = fortran_input_position()) return static_cast<uint64_t>(*position);
    return static_cast<uint64_t>(::lseek(STDIN_FILENO, 0, SEEK_CUR)) - unread_standard_input();
}

void move_in_input_file(uint64_t position) {
    // Unit 5 moves the descriptor when it has to, and trusts that nobody else has.
    const bool is_fortrans = fortran_input_position().has_value();
    forget_standard_input();
    move_fortran_input(static_cast<int64_t>(position));
    if (!is_fortrans && ::lseek(STDIN_FILENO, static_cast<off_t>(position), SEEK_SET) < 0) {
        throw_errno("cannot go on in the file on standard input");
    }
}

}  // namespace ductile::client
