// Loads the library that its argument names in the middle of an epoch.

#include <dlfcn.h>

#include "../resizing.h"

int main(int argc, char** argv) {
    ductile_init(MPI_THREAD_SINGLE);
    while (ductile_next_epoch()) {
        EXPECT(argc == 2 && dlopen(argv[1], RTLD_NOW) != NULL);
        if (ductile_epoch() == 0) resize_to_other_size();
    }
    return ductile_finalize();
}
