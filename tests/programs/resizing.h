// What the test programs of libductile share.
#pragma once

#include <ductile/ductile.h>
#include <stdio.h>
#include <unistd.h>

#define STRINGIFY(text) #text
#define LINE_TEXT(line) STRINGIFY(line)
#define EXPECT(condition) ((condition) ? (void)0 : ductile_abort("line " LINE_TEXT(__LINE__) ": expected " #condition))

static inline int world_rank(void) {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

static inline int world_size(void) {
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return size;
}

// Collective. Returns when the resize is agreed.
static inline void resize_to(const char* sizes) {
    if (world_rank() == 0) ductile_request_size(NULL, sizes);
    while (!ductile_should_resize()) usleep(1000);
}

// Between 1 and 2 ranks.
static inline void resize_to_other_size(void) { resize_to(world_size() == 1 ? "2" : "1"); }
