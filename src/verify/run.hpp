#pragma once

#include <map>
#include <string>
#include <vector>

#include "snapshot/verifying.hpp"
#include "verify/sizes.hpp"

namespace ductile::verify {

using snapshot::Step;

enum class Route { undisturbed, in_place, handover, snapshot };

/// One run of the program from its start.
struct Plan {
    Route route = Route::undisturbed;
    Sizes before;
    Sizes after;  ///< From the first crossing on.
    snapshot::Script script;

    bool resizes() const { return route != Route::undisturbed && before != after; }
    /// "in place, 2 ranks", "by handover, 2 ranks to 3 ranks".
    std::string describe() const;
};

/// How it went.
struct Run {
    enum class End {
        finished,
        stopped,  ///< At the step that the script names.
        failed,
        refused,  ///< A crossing was dropped.
        hung
    };

    Plan plan;
    std::string folder;
    End end = End::finished;
    std::string cause;                        ///< For the last three ends.
    int status = 0;                           ///< Of a run that has failed.
    size_t crossings = 0;                     ///< That were begun.
    std::vector<snapshot::RankStatus> ranks;  ///< Of the last world.
    std::vector<std::string> warnings;        ///< Ductile's.
    std::vector<std::string> last_words;      ///< The program's, on standard error or else standard output.
    /// The files that it has written and --compare names: for each name, where it is now.
    std::map<std::string, std::string> files;
    std::vector<std::string> other_files;  ///< The others that it has written.

    bool is_sound() const { return end == End::finished || end == End::stopped; }
    Step steps() const;
    /// Whether all ranks have got to a step. Some may, while another fails as it starts.
    bool has_begun() const;
    std::string output_path() const { return folder + "/stdout"; }
    std::string errors_path() const { return folder + "/stderr"; }
};

}  // namespace ductile::verify
