// heat_c.c with parallel output: every 200th state of the plate is a frame of the dataset "u" in heat.h5.
//
// The file is open only inside an epoch. It says nothing of ranks, so any number of them can go on with it.

#include <ductile/ductile.h>
#include <hdf5.h>

#include "../plate.h"

enum { steps_per_frame = 200 };

static ductile_block u;
static long step;

// HDF5 has printed the details by then.
static hid_t checked(hid_t result) {
    if (result < 0) ductile_abort("cannot write heat.h5");
    return result;
}

static hid_t open_file(void) {
    const hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    checked(H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL));
    const hid_t file = checked(ductile_is_fresh() ? H5Fcreate("heat.h5", H5F_ACC_TRUNC, H5P_DEFAULT, access)
                                                  : H5Fopen("heat.h5", H5F_ACC_RDWR, access));
    H5Pclose(access);
    return file;
}

static hid_t open_frames(hid_t file, hsize_t size) {
    if (!ductile_is_fresh()) return checked(H5Dopen2(file, "u", H5P_DEFAULT));
    const hid_t space = H5Screate_simple(3, (hsize_t[]){0, size, size}, (hsize_t[]){H5S_UNLIMITED, size, size});
    const hid_t layout = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_chunk(layout, 3, (hsize_t[]){1, size < 256 ? size : 256, size});
    const hid_t frames = checked(H5Dcreate2(file, "u", H5T_IEEE_F64LE, space, H5P_DEFAULT, layout, H5P_DEFAULT));
    H5Pclose(layout);
    H5Sclose(space);
    return frames;
}

// The frame's number follows from the step, so steps that are repeated after a recovery overwrite their frames.
static void write_frame(hid_t frames, hsize_t size) {
    const hsize_t frame = step / steps_per_frame, first[3] = {frame, u.first, 0}, count[3] = {1, u.count, size};
    checked(H5Dset_extent(frames, (hsize_t[]){frame + 1, size, size}));
    const hid_t in_memory = H5Screate_simple(3, count, NULL), in_file = H5Dget_space(frames);
    checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, first, NULL, count, NULL));
    const hid_t transfer = H5Pcreate(H5P_DATASET_XFER);
    H5Pset_dxpl_mpio(transfer, H5FD_MPIO_COLLECTIVE);
    checked(H5Dwrite(frames, H5T_NATIVE_DOUBLE, in_memory, in_file, transfer, u.data));
    H5Pclose(transfer);
    H5Sclose(in_file);
    H5Sclose(in_memory);
    if (world_rank() == 0) printf("epoch %d frame %ld\n", ductile_epoch(), (long)frame);
    fflush(stdout);
}

static void run_epoch(const char* path) {
    const Problem problem = read_problem(path);
    ductile_track_block("u", &u, problem.size, problem.size * sizeof(double));
    Plate plate = open_plate(problem, u.count);
    if (ductile_is_fresh()) initialise(&plate, u.data);

    const hid_t file = open_file(), frames = open_frames(file, problem.size);
    for (; !is_done(&plate, step) && !ductile_should_resize(); ++step) {
        if (step % steps_per_frame == 0) {
            write_frame(frames, problem.size);
            checked(H5Fflush(file, H5F_SCOPE_GLOBAL));  // So that the file is never behind a snapshot.
        }
        advance(&plate, u.data);
    }
    checked(H5Dclose(frames));
    checked(H5Fclose(file));
    close_plate(&plate);
}

int main(int argc, char** argv) {
    ductile_init(MPI_THREAD_SINGLE);
    ductile_track_replicated("step", &step, sizeof step);
    while (ductile_next_epoch()) {
        run_epoch(argc == 2 ? argv[1] : NULL);
        H5close();
    }
    ductile_finalize();
    free(u.data);
}
