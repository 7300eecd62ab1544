// Runs the coordinator's logic without processes, sockets or a clock. See tests/scenarios/README.md.

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "random_run.hpp"
#include "scenario.hpp"

namespace ductile::sim {
namespace {

namespace fs = std::filesystem;

bool check_scenario(const fs::path& path, bool rewrites) {
    std::stringstream stored;
    if (!(stored << std::ifstream(path).rdbuf())) throw Error("it cannot be read, or is empty");
    const std::string expected = stored.str();
    const std::string played = play_scenario(expected);
    if (played == expected) return true;
    if (rewrites) return static_cast<bool>(std::ofstream(path) << played);
    const auto before = split(expected, '\n');
    const auto after = split(played, '\n');
    const auto [was, is] = std::ranges::mismatch(before, after);
    fmt::print("{}:{}: the transcript differs\n- {}\n+ {}\n", path.string(), was - before.begin() + 1,
               was == before.end() ? "" : *was, is == after.end() ? "" : *is);
    return false;
}

int run_scenarios(const fs::path& where, bool rewrites) {
    std::set<fs::path> paths{where};
    if (fs::is_directory(where)) paths = {fs::directory_iterator(where), fs::directory_iterator()};
    std::erase_if(paths, [](const fs::path& path) { return path.extension() != ".txt"; });
    int failures = 0;
    for (const fs::path& path : paths) {
        try {
            failures += check_scenario(path, rewrites) ? 0 : 1;
        } catch (const std::exception& error) {
            fmt::print("{}: {}\n", path.string(), error.what());
            ++failures;
        }
    }
    fmt::print("{}, {} failed\n", counted(std::ssize(paths), "scenario"), failures);
    return failures > 0 || paths.empty() ? 1 : 0;
}

int run_seeds(unsigned first, unsigned last, bool is_traced) {
    std::map<std::string, int> counts;
    int failures = 0;
    for (unsigned seed = first; seed <= last; ++seed) {
        try {
            for (const auto& [kind, count] : run_seed(seed, is_traced)) counts[kind] += count;
        } catch (const std::exception& error) {
            fmt::print("seed {}: {}\n", seed, error.what());
            ++failures;
        }
    }
    for (const auto& [kind, count] : counts) fmt::print("{}={} ", kind, count);
    fmt::print("\n{}, {} failed\n", counted(last - first + 1, "seed"), failures);
    return failures > 0 ? 1 : 0;
}

int run(const std::vector<std::string>& words) {
    const std::string verb = words.size() == 2 ? words[0] : "";
    if (verb == "check" || verb == "rewrite") return run_scenarios(words[1], verb == "rewrite");
    if (verb == "seeds") return run_seeds(1, std::stoi(words[1]), false);
    if (verb == "trace") return run_seeds(std::stoi(words[1]), std::stoi(words[1]), true);
    throw InputError("usage: simulate check|rewrite FILE|FOLDER, simulate seeds COUNT, simulate trace SEED");
}

}  // namespace
}  // namespace ductile::sim

int main(int argc, char** argv) {
    try {
        return ductile::sim::run({argv + 1, argv + argc});
    } catch (const std::exception& error) {
        fmt::print(stderr, "simulate: {}\n", error.what());
        return 2;
    }
}
