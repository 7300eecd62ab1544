// Loads a library in the middle of each epoch, and calls a function of it.
//
//     late_loader LIBRARY [FUNCTION]

#include <dlfcn.h>

#include "../resizing.h"

int main(int argc, char** argv) {
    ductile_init(MPI_THREAD_SINGLE);
    while (ductile_next_epoch()) {
        void* library = dlopen(argv[1], RTLD_NOW);
        EXPECT(library != NULL);
        if (argc > 2) {
            void (*function)(void) = NULL;
            *(void**)&function = dlsym(library, argv[2]);
            function();
        }
        if (ductile_epoch() == 0) resize_to_other_size();
    }
    return ductile_finalize();
}
