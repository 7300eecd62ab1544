#pragma once

// What `ductile verify` and the ranks of one of its runs leave for each other in that run's folder. None of it is a
// stored format. A step is a call of ductile_should_resize or ductile_sync, counted from 1 and through all epochs.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/record.hpp"
#include "snapshot/shape.hpp"

namespace ductile::snapshot {

/// Names the folder.
constexpr const char* verify_variable = "DUCTILE_VERIFY";

using Step = uint64_t;
/// Stands for the end of the work, in a program that has no steps.
constexpr Step at_end = UINT64_MAX;

/// What the ranks are to do.
struct Script {
    std::vector<Step> crossings;  ///< Epoch e waits at step crossings[e] until its crossing is due.
    std::vector<Step> samples;
    std::optional<Step> pause;  ///< They lose some time there, as in a crossing.
    std::optional<Step> stop;   ///< They wait there to be ended.
    /// The first call of an epoch is for the step at which the last one ended, as in a loop that asks at its top.
    bool repeats_step = true;
    /// For a program that is not in lock step. This rank's calls of ductile_resize_pending then count as the steps.
    std::optional<int> polling_rank;
    std::string own_folder;  ///< Shared libraries below it are the program's own.
    DUCTILE_RECORD("script", crossings, samples, pause, stop, repeats_step, polling_rank, own_folder)
};

/// Each rank keeps this up to date in its file, which begins as zeros.
struct RankStatus {
    enum class State : uint32_t { absent, computing, sampling, waiting, stopped, finished };
    State state = State::absent;
    int32_t epoch = 0;
    Step step = 0;
    uint64_t polls = 0;  ///< Calls of ductile_resize_pending.
};

struct SampledName {
    ArrayShape shape;
    bool is_constant = false;
    /// The rank's share, for each dimension of the layouts that have an index.
    std::vector<int64_t> first, count, parts, coords;
    int64_t data_bytes = 0;
    int64_t offsets_bytes = 0;
    DUCTILE_RECORD("sampled_name", shape, is_constant, first, count, parts, coords, data_bytes, offsets_bytes)
};

/// A static variable of the program.
struct SampledVariable {
    uint64_t bytes = 0;
    uint64_t value = 0;  ///< Of up to 8 bytes; otherwise a hash.
    bool operator==(const SampledVariable&) const = default;
    DUCTILE_RECORD("sampled_variable", bytes, value)
};

/// One rank's data at one step. In its file, the two buffers of each name follow, end to end.
struct RankSample {
    std::string group;
    int size = 0;       ///< Of the world.
    std::string error;  ///< Why the data cannot be read.
    std::map<std::string, SampledName> names;
    std::map<std::string, SampledVariable> variables;  ///< By symbol.
    DUCTILE_RECORD("rank_sample", group, size, error, names, variables)
};

inline std::string script_path(const std::string& folder) { return folder + "/script"; }
inline std::string status_path(const std::string& folder, int rank) { return folder + "/rank-" + std::to_string(rank); }
inline std::string sample_path(const std::string& folder, Step step, int rank) {
    return folder + "/samples/" + std::to_string(step) + '-' + std::to_string(rank);
}

}  // namespace ductile::snapshot
