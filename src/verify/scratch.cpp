#include "verify/scratch.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <span>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ductile::verify {

namespace fs = std::filesystem;

namespace {

/// Wherever a path begins with one of the folder's spellings: `/a/b`, `-o/a/b/c`, `in=/a/b/c,out=/a/b/d`.
std::string redirect(const std::string& word, const std::vector<std::string>& spellings, const std::string& copy) {
    constexpr std::string_view delimiters = " =,:;'\"<>";
    std::string result;
    for (size_t at = 0; at < word.size();) {
        const bool begins_path = at <= word.find('/') || delimiters.find(word[at - 1]) != std::string_view::npos;
        const auto found = std::ranges::find_if(spellings, [&](const std::string& folder) {
            const size_t end = at + folder.size();
            return begins_path && word.compare(at, folder.size(), folder) == 0 &&
                   (end == word.size() || word[end] == '/' || delimiters.find(word[end]) != std::string_view::npos);
        });
        result += found == spellings.end() ? word.substr(at, 1) : copy;
        at += found == spellings.end() ? 1 : found->size();
    }
    return result;
}

}  // namespace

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
    // A program may write beside its argv[0]. But one from elsewhere, or the link that is a virtual environment's
    // Python, finds its own files from there.
    const fs::path whole = fs::path(original) / program;
    const bool is_own = whole.lexically_normal().string().starts_with(original + '/') && !fs::is_symlink(whole);
    const bool stays = contains(program, "/") && is_binary_program(whole) && !is_own;
    if (stays) program = whole;
    for (std::string& word : std::span(group.command).subspan(stays ? 1 : 0))
        word = redirect(word, {original, fs::canonical(original)}, copy);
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

std::vector<fs::path> Scratch::find_written() const {
    std::vector<fs::path> found;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root_ / "work")) {
        if (entry.is_symlink() || !entry.is_regular_file()) continue;
        const auto earlier = untouched_.find(entry.path());
        if (earlier != untouched_.end() && earlier->second == entry.last_write_time()) continue;
        found.push_back("/" / entry.path().lexically_relative(root_ / "work"));
    }
    std::ranges::sort(found);
    return found;
}

void Scratch::end_run(Run& run) {
    for (const fs::path& original : find_written()) {
        const std::string name = original.lexically_proximate(request_.groups.front().directory);
        const auto names_it = [&](const std::string& pattern) { return matches(request_, pattern, name); };
        if (std::ranges::none_of(request_.compared, names_it)) {
            run.other_files.push_back(name);
            continue;
        }
        const fs::path kept = fs::path(run.folder) / "compared" / original.relative_path();
        fs::create_directories(kept.parent_path());
        fs::rename(copy_of(original), kept);
        run.files[name] = kept;
    }
    if (request_.keeps_scratch) fs::rename(root_ / "work", run.folder + "/work");
    fs::remove_all(root_ / "work");
}

bool matches(const Request& request, const std::string& pattern, const std::string& file) {
    std::string plain = fs::path(pattern).lexically_normal();
    if (plain.size() > 1 && plain.ends_with('/')) plain.pop_back();
    const fs::path whole = (fs::path(request.groups.front().directory) / file).lexically_normal();
    const auto matches_from = [&](const std::string& folder) {
        const fs::path name = plain.starts_with('/') ? whole : whole.lexically_relative(folder);
        return plain == "." || plain == name ||
               ::fnmatch(plain.c_str(), name.c_str(), FNM_PATHNAME | FNM_LEADING_DIR) == 0;
    };
    return matches_from(request.folder) || std::ranges::any_of(request.groups, matches_from, &GroupSpec::directory);
}

}  // namespace ductile::verify
