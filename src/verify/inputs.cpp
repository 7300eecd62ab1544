#include "verify/inputs.hpp"

#include <unistd.h>

#include <algorithm>
#include <deque>
#include <fstream>
#include <map>
#include <set>
#include <tuple>

#include "base/text.hpp"

namespace ductile::verify {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t most_bytes_copied = uintmax_t{64} << 20;
constexpr size_t most_files_copied = 2000;
constexpr size_t most_folders_searched = 1000;
/// So many files whose names differ only in their digits are probably output.
constexpr size_t long_series = 20;

class InputSurvey {
public:
    /// With `is_needed`, all of it is taken.
    void add(const fs::path& root, bool is_needed) {
        std::error_code error;
        if (!fs::is_directory(root, error)) return add_file(root, 0, is_needed);
        size_t searched = 0;
        for (std::deque<std::pair<fs::path, int>> queue{{root, 0}}; !queue.empty(); queue.pop_front()) {
            const auto& [folder, depth] = queue.front();
            if (!is_needed && ++searched > most_folders_searched) {
                if (searched <= 2 * most_folders_searched) unsearched_.push_back(folder);
                continue;
            }
            folders_.insert(folder);
            for (fs::directory_iterator entry(folder, error); entry != fs::directory_iterator();
                 entry.increment(error)) {
                if (!entry->is_directory(error)) {
                    add_file(entry->path(), depth, is_needed);
                } else if (may_hold_inputs(entry->path()) && !leads_back(*entry)) {
                    queue.emplace_back(entry->path(), depth + 1);
                }
            }
        }
    }

    Inputs choose(const fs::path& origin) const {
        std::vector<std::pair<fs::path, File>> files(files_.begin(), files_.end());
        std::ranges::stable_sort(files, {}, [this](const auto& entry) {
            const File& file = entry.second;
            return std::tuple(series_.at(series_of(entry.first)) >= long_series, file.depth, file.bytes);
        });
        Inputs inputs{.folders = {folders_.begin(), folders_.end()}};
        std::multimap<uintmax_t, fs::path, std::greater<>> left_out;
        uintmax_t bytes = 0;
        for (const auto& [path, file] : files) {
            const bool fits = bytes + file.bytes <= most_bytes_copied && inputs.files.size() < most_files_copied;
            if (is_binary_program(path)) {
                inputs.programs.push_back(path);
            } else if (file.is_needed || fits) {
                inputs.files.push_back(path);
                bytes += file.is_needed ? 0 : file.bytes;
            } else {
                left_out.emplace(file.bytes, path);
            }
        }
        for (const auto& entry : left_out) inputs.left_out.push_back(entry.second.lexically_proximate(origin));
        for (const fs::path& folder : unsearched_) inputs.left_out.push_back(folder.lexically_proximate(origin));
        return inputs;
    }

private:
    struct File {
        uintmax_t bytes = 0;
        int depth = 0;
        bool is_needed = false;
    };

    static bool may_hold_inputs(const fs::path& folder) {
        return folder.filename() != ".git" && folder != "/proc" && folder != "/sys" && folder != "/dev";
    }

    static std::string series_of(const fs::path& path) {
        std::string name = path;
        std::erase_if(name, [](char letter) { return letter >= '0' && letter <= '9'; });
        return name;
    }

    /// Whether it is a link that has been followed before, or that leads to a folder around it.
    bool leads_back(const fs::directory_entry& entry) {
        std::error_code error;
        if (!entry.is_symlink(error)) return false;
        const fs::path parent = fs::canonical(entry.path().parent_path(), error);
        return (parent / "").string().starts_with((fs::canonical(entry, error) / "").string()) ||
               !followed_.insert(parent / entry.path().filename()).second;
    }

    void add_file(const fs::path& path, int depth, bool is_needed) {
        std::error_code error;
        const uintmax_t bytes = fs::file_size(path, error);
        if (error || ::access(path.c_str(), R_OK) != 0) return;
        const auto [file, is_new] = files_.try_emplace(path, File{bytes, depth});
        file->second.is_needed = file->second.is_needed || is_needed;
        if (is_new) ++series_[series_of(path)];
        folders_.insert(path.parent_path());
    }

    std::map<fs::path, File> files_;
    std::map<std::string, size_t> series_;
    std::set<fs::path> folders_;
    std::set<fs::path> followed_;
    std::vector<fs::path> unsearched_;
};

/// What an argument may mean as a path: `in`, `--input=in` or `-i../in`.
std::vector<std::string> paths_in(const std::string& word) {
    std::vector<std::string> paths{word};
    if (const size_t equals = word.find('='); equals != std::string::npos) paths.push_back(word.substr(equals + 1));
    if (word.size() > 2 && word.front() == '-') paths.push_back(word.substr(2));
    return paths;
}

}  // namespace

bool is_binary_program(const fs::path& path) {
    if (::access(path.c_str(), X_OK) != 0 && !contains(path.filename().string(), ".so")) return false;
    std::string magic(4, '\0');
    std::ifstream(path, std::ios::binary).read(magic.data(), std::ssize(magic));
    return magic == "\177ELF";
}

Inputs choose_inputs(const Request& request) {
    InputSurvey survey;
    for (const std::string& path : request.copied) survey.add(path, true);
    std::set<fs::path> roots;
    for (const GroupSpec& group : request.groups) {
        roots.insert(group.directory);
        for (const std::string& word : group.command) {
            for (const std::string& text : paths_in(word)) {
                const fs::path path = (fs::path(group.directory) / text).lexically_normal();
                const bool is_inside = path.string().starts_with(group.directory + '/');
                if (text.empty() || (text.starts_with('/') && !is_inside)) continue;
                std::error_code error;
                if (fs::is_regular_file(path, error)) survey.add(path, true);
                // A script has its modules beside it, a case its further files, and a result needs its folder.
                const bool is_alone = is_inside || !text.starts_with("..") || is_binary_program(path);
                if (!is_alone) roots.insert(fs::is_directory(path, error) ? path : path.parent_path());
            }
        }
    }
    for (const fs::path& root : roots) survey.add(root, false);
    return survey.choose(request.folder);
}

}  // namespace ductile::verify
