#include "client/streams/standard_input.hpp"

#include "client/streams/binding_streams.hpp"
#include "client/streams/c_streams.hpp"
#include "client/streams/cpp_streams.hpp"
#include "client/streams/fortran_units.hpp"

namespace ductile::client {

// Fortran reads through C's stdin.
size_t unread_standard_input() { return unread_c_input() + unread_cpp_input() + unread_binding_input(); }

void forget_standard_input() {
    forget_c_input();
    forget_cpp_input();
    forget_fortran_input();
    forget_binding_input();
}

}  // namespace ductile::client
