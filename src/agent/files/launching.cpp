#include "agent/files/launching.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "agent/process/process_table.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "files/protocol.h"
#include "io/child.hpp"

namespace ductile::agent {

namespace fs = std::filesystem;

std::string libexec_path(const std::string& name) {
    return fs::path(io::current_executable()).parent_path().parent_path() / "libexec/ductile" / name;
}

void preload_file_watcher(const std::string& folder, Variables& variables) {
    std::string library = libexec_path(FILES_LIBRARY);
    if (::access(library.c_str(), R_OK) != 0) throw_errno("Ductile's installation is incomplete: " + library);
    // LD_PRELOAD has no way to quote its separators.
    if (library.find_first_of(": ") != std::string::npos) {
        const std::string link = folder + "/" FILES_LIBRARY;
        if (::symlink(library.c_str(), link.c_str()) != 0 && errno != EEXIST) throw_errno("cannot make " + link);
        library = link;
    }

    // A spawned job, or one that a rank submits, inherits that of its parent.
    std::vector<std::string> libraries;
    for (const std::string_view other : split(variables["LD_PRELOAD"], ':')) {
        if (!other.empty() && !other.ends_with("/" FILES_LIBRARY)) libraries.emplace_back(other);
    }
    libraries.push_back(library);
    variables["LD_PRELOAD"] = join(libraries, ":");
    // The library says the same, but a program's own defaults would hide that.
    std::string& sanitizer = variables["ASAN_OPTIONS"];
    sanitizer = "verify_asan_link_order=0" + (sanitizer.empty() ? "" : ":" + sanitizer);
}

std::string program_of(const GroupSpec& group, const Variables& variables) {
    const std::string& program = group.command.front();
    std::string folders;
    if (program.find('/') == std::string::npos) {
        folders = variables.contains("PATH") ? variables.at("PATH") : "/usr/local/bin:/bin:/usr/bin";
    }
    std::error_code ignored;
    for (const std::string_view folder : split(folders, ':')) {
        const fs::path path = fs::absolute(fs::path(group.directory) / folder / program, ignored);
        if (fs::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0) return path;
    }
    return "";
}

bool is_within_reach(const GroupSpec& group, const std::string& path, const std::string& target) {
    std::error_code ignored;
    const fs::path directory = fs::canonical(group.directory.empty() ? "." : group.directory, ignored);
    const auto is_below = [](const std::string& file, const fs::path& folder) {
        return !folder.empty() && file.starts_with((folder / "").native());
    };
    if (is_below(target, directory) || is_below(path, directory) || is_below(path, group.directory)) return true;
    // `../case` leads to `../case/input`, and to `../case.inp`.
    const auto leads_to_it = [&](const std::string& name) {
        if (name.empty()) return false;
        const fs::path named = fs::weakly_canonical(directory / name, ignored);
        return fs::equivalent(named, target, ignored) ||
               (named.has_relative_path() && target.starts_with(named.native()));
    };
    return std::any_of(group.command.begin() + 1, group.command.end(), [&](const std::string& word) {
        return leads_to_it(word) || leads_to_it(word.substr(word.find('=') + 1)) ||
               (word.size() > 2 && word.starts_with('-') && leads_to_it(word.substr(2)));
    });
}

std::vector<std::string> files_being_written(int pid) {
    std::vector<std::string> paths;
    const std::string folder = fmt::format("/proc/{}/fd", pid);
    for (const int fd : numbered_entries(folder.c_str())) {
        const std::string link = fmt::format("{}/{}", folder, fd);
        // The link's own permissions are the descriptor's.
        struct stat access {};
        struct stat file {};
        if (::lstat(link.c_str(), &access) != 0 || (access.st_mode & S_IWUSR) == 0) continue;
        if (::stat(link.c_str(), &file) != 0 || !S_ISREG(file.st_mode) || file.st_nlink == 0) continue;
        std::error_code ignored;
        paths.push_back(fs::read_symlink(link, ignored));
    }
    return paths;
}

}  // namespace ductile::agent
