// Epoch 0 waits for a resize and then never returns from MPI_Finalize. Epoch 1 ends at once.

#include <ductile/ductile.h>
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static int stall(MPI_Comm comm, int keyval, void* value, void* extra) {
    (void)comm, (void)keyval, (void)value, (void)extra;
    puts("stuck in MPI_Finalize");
    fflush(stdout);
    for (;;) pause();
    return MPI_SUCCESS;
}

int main(void) {
    ductile_init(MPI_THREAD_SINGLE);
    while (ductile_next_epoch()) {
        printf("epoch %d\n", ductile_epoch());
        fflush(stdout);
        if (ductile_epoch() > 0) continue;
        int keyval = MPI_KEYVAL_INVALID;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stall, &keyval, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, keyval, NULL);
        while (!ductile_should_resize()) usleep(10000);
    }
    return ductile_finalize();
}
