#include "model/file_facts.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>
#include <tuple>

namespace ductile {
namespace {

constexpr std::string_view preamble_word = "preamble";
constexpr auto use_words = enum_names(FileUse::none);

/// A version is first known by its stamp. Once it has a checksum, it stands for all copies.
void add_version(std::vector<FileVersion>& versions, const FileVersion& added) {
    if (added.checksum) std::erase(versions, FileVersion{.stamp = added.stamp});
    const auto is_same = [&](const FileVersion& known) {
        return known.stamp == added.stamp ||
               (known.checksum && known.checksum == added.checksum && known.stamp.size == added.stamp.size);
    };
    if (std::ranges::none_of(versions, is_same)) versions.push_back(added);
}

template <class Number>
void add_sorted(std::vector<Number>& known, const std::vector<Number>& added) {
    std::vector<Number> all;
    std::ranges::set_union(known, added, std::back_inserter(all));
    known = std::move(all);
}

}  // namespace

bool FileFacts::learn(const FileFacts& other) {
    const FileFacts before = *this;
    if (target.empty()) target = other.target;
    add_sorted(groups, other.groups);
    for (const FileVersion& version : other.versions) add_version(versions, version);
    is_written = is_written || other.is_written;
    is_overwritten = is_overwritten || other.is_overwritten;
    if (std::tie(other.use_number, other.use) > std::tie(use_number, use)) {
        use = other.use;
        use_number = other.use_number;
    }
    add_sorted(preambles, other.preambles);
    has_progress = has_progress || other.has_progress;
    return *this != before;
}

std::string describe_outputs(const FileTable& files) {
    std::ostringstream text;
    for (const auto& [path, facts] : files) {
        if (facts.is_preamble()) text << ' ' << preamble_word << ' ' << std::quoted(path);
        if (facts.use != FileUse::none)
            text << ' ' << use_words.at(static_cast<size_t>(facts.use)) << ' ' << std::quoted(path);
    }
    return text.view().empty() ? "" : text.str().substr(1);
}

FileTable parse_outputs(const std::string& description) {
    std::istringstream text(description);
    FileTable files;
    for (std::string word, path; text >> word >> std::quoted(path);) {
        // No file has this digest. The ranks add the one that it has in the new job.
        if (word == preamble_word) files[path].preambles = {0};
        const auto* const use = std::ranges::find(use_words, word);
        if (use != use_words.end()) files[path].use = static_cast<FileUse>(use - use_words.begin());
    }
    return files;
}

}  // namespace ductile
