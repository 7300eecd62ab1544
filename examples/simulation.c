// simulation FRAMES: a vibrating string, which streams its frames to the job "analysis".
//
//     ductile couple --hosts localhost:6 -n 2 ./simulation 500 :: -n 1 ./analysis 4
//
// It hands its frames over whenever the analysis waits for them. So it computes on while that works or resizes, and
// waits only when it has no room for another frame.

#include <ductile/ductile.h>
#include <stdlib.h>
#include <unistd.h>

#include "frames.h"

// The sleep stands for real work.
static void advance(const ductile_block* traces, int step, int frame) {
    for (int64_t i = 0; i < traces->count; ++i)
        ((Trace*)traces->data)[i].heights[frame] = (double)((traces->first + i + step) % 17 - 8);
    usleep(5000);
}

// False if the analysis is busy.
static int hand_over(const ductile_block* traces, int frames, int is_last) {
    MPI_Comm analysis;
    if (frames == most_frames || is_last) {
        ductile_couple("analysis", &analysis);
    } else if (!ductile_couple_within("analysis", 0, &analysis)) {
        return 0;
    }
    int receivers = 0;
    MPI_Comm_remote_size(analysis, &receivers);
    int* none = calloc((size_t)receivers, sizeof *none);
    const Share share = {(int)traces->count, frames, is_last};
    MPI_Allgather(&share, sizeof share, MPI_BYTE, none, 0, MPI_BYTE, analysis);
    MPI_Allgatherv(traces->data, share.points * most_frames, MPI_DOUBLE, none, none, none, MPI_DOUBLE, analysis);
    free(none);
    ductile_uncouple("analysis");
    return 1;
}

int main(int argc, char** argv) {
    const int steps = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 500;
    ductile_block traces = {0};
    int step = 0, waiting = 0;
    ductile_init(MPI_THREAD_SINGLE);
    if (steps < 1) ductile_abort("usage: simulation FRAMES");
    ductile_track_block("traces", &traces, point_count, sizeof(Trace));
    ductile_track_replicated("step", &step, sizeof step);
    ductile_track_replicated("waiting", &waiting, sizeof waiting);
    while (ductile_next_epoch()) {
        while (step < steps && !ductile_should_resize()) {
            advance(&traces, step++, waiting++);
            if (hand_over(&traces, waiting, step == steps)) waiting = 0;
        }
    }
    ductile_finalize();
    free(traces.data);
    return 0;
}
