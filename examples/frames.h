// What simulation.c sends to analysis.cpp.
#pragma once

enum { point_count = 256, most_frames = 32 };

// The frames that the analysis has yet to get, at one point of a string.
typedef struct {                  // NOLINT(modernize-use-using): this is C too
    double heights[most_frames];  // NOLINT(modernize-avoid-c-arrays)
} Trace;

// What each rank of the simulation says before it sends its traces.
typedef struct {  // NOLINT(modernize-use-using)
    int points, frames, is_last;
} Share;
