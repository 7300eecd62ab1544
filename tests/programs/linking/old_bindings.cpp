// Uses the MPI:: bindings, whose vtables the linker copies into the executable.

#include "../resizing.h"

int main() {
    ductile_init(MPI_THREAD_SINGLE);
    while (ductile_next_epoch() != 0) {
        MPI::Intracomm copy = MPI::COMM_WORLD.Dup();
        if (copy.Get_rank() == 0) printf("size=%d\n", copy.Get_size());
        copy.Free();
        if (ductile_epoch() == 0) resize_to_other_size();
    }
    return ductile_finalize();
}
