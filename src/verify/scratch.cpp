#include "verify/scratch.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <span>

#include "base/error.hpp"

namespace ductile::verify {

namespace fs = std::filesystem;

Scratch::Scratch(const Request& request) : request_(request), inputs_(choose_inputs(request)) {
    std::string pattern = request.scratch_parent + "/ductile-verify-XXXXXX";
    if (::mkdtemp(pattern.data()) == nullptr) {
        throw InputError(fmt::format("cannot make a folder in {}: {}; name another place with --scratch",
                                     request.scratch_parent, std::strerror(errno)));
    }
    root_ = pattern;
}

Scratch::~Scratch() {
    std::error_code ignored;
    if (!request_.keeps_scratch) fs::remove_all(root_, ignored);
}

fs::path Scratch::copy_of(const fs::path& path) const {
    return root_ / "work" / path.lexically_normal().relative_path();
}

GroupSpec Scratch::in_copy(GroupSpec group) const {
    const std::string original = group.directory;
    const std::string copy = copy_of(original);
    std::string& program = group.command.front();
    const bool is_binary = program.find('/') != std::string::npos && is_binary_program(fs::path(original) / program);
    if (is_binary) program = fs::path(original) / program;
    for (std::string& word : std::span(group.command).subspan(is_binary ? 1 : 0)) {
        const size_t at = (word + '/').find(original + '/');
        if (at != std::string::npos && at == word.find('/')) word.replace(at, original.size(), copy);
    }
    group.directory = copy;
    return group;
}

std::string Scratch::begin_run() try {
    for (const fs::path& folder : inputs_.folders) fs::create_directories(copy_of(folder));
    for (const fs::path& program : inputs_.programs) fs::create_symlink(program, copy_of(program));
    for (const fs::path& file : inputs_.files) {
        if (!fs::exists(file)) continue;
        fs::copy_file(file, copy_of(file));
        fs::last_write_time(copy_of(file), fs::last_write_time(file));
        untouched_[copy_of(file)] = fs::last_write_time(copy_of(file));
    }
    const fs::path folder = root_ / fmt::format("run-{}", ++runs_);
    fs::create_directories(folder / "samples");
    return folder;
} catch (const fs::filesystem_error& error) {
    throw Error(fmt::format("cannot copy {} for a run: {}; --scratch names another place for the copy",
                            error.path1().string(), error.code().message()));
}

std::vector<fs::path> Scratch::find_compared() const {
    std::vector<fs::path> found;
    if (request_.compared.empty()) return found;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root_ / "work")) {
        const auto earlier = untouched_.find(entry.path());
        if (entry.is_symlink() || !entry.is_regular_file()) continue;
        if (earlier != untouched_.end() && earlier->second == entry.last_write_time()) continue;
        const fs::path original = "/" / entry.path().lexically_relative(root_ / "work");
        const auto is_named = [&](const std::string& pattern) {
            return std::ranges::any_of(
                request_.groups, [&](const GroupSpec& group) { return matches(pattern, original, group.directory); });
        };
        if (std::ranges::any_of(request_.compared, is_named)) found.push_back(original);
    }
    return found;
}

std::map<std::string, std::string> Scratch::end_run(const fs::path& run_folder) {
    std::map<std::string, std::string> files;
    for (const fs::path& original : find_compared()) {
        const fs::path kept = run_folder / "compared" / original.relative_path();
        fs::create_directories(kept.parent_path());
        fs::rename(copy_of(original), kept);
        files[original.lexically_proximate(request_.groups.front().directory)] = kept;
    }
    if (request_.keeps_scratch) fs::rename(root_ / "work", run_folder / "work");
    fs::remove_all(root_ / "work");
    return files;
}

bool matches(const std::string& pattern, const fs::path& file, const fs::path& folder) {
    std::string plain = fs::path(pattern).lexically_normal();
    if (plain.size() > 1 && plain.ends_with('/')) plain.pop_back();
    const fs::path name = plain.starts_with('/') ? (folder / file).lexically_normal()
                                                 : (folder / file).lexically_normal().lexically_relative(folder);
    return plain == "." || plain == name || ::fnmatch(plain.c_str(), name.c_str(), FNM_PATHNAME | FNM_LEADING_DIR) == 0;
}

}  // namespace ductile::verify
