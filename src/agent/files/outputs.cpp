#include "agent/files/outputs.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <utility>

#include "agent/files/launching.hpp"
#include "agent/process/process_table.hpp"
#include "base/descriptor.hpp"
#include "files/protocol.h"

namespace ductile::agent {
namespace {

/// Each is read at every snapshot until it has changed.
constexpr size_t most_preamble_notes = 256;
constexpr size_t most_appended_files = 20000;

/// A JSON document, or an XML one. To append a second would spoil it.
bool is_one_document(const std::string& path) {
    std::ifstream file(path);
    char next = 0;
    if (!(file >> next)) return false;
    if (std::string word; next == '<') return file >> std::setw(5) >> word && word == "?xml";
    if (next != '{' && next != '[') return false;
    std::string text;
    for (int depth = 1; depth > 0;) {
        if (!(file >> next)) return false;
        if (next == '"') file.unget() >> std::quoted(text);
        if (next == '{' || next == '[') ++depth;
        if (next == '}' || next == ']') --depth;
    }
    return !(file >> next);
}

}  // namespace

void Outputs::set_use(const std::string& path, FileUse use) {
    const auto entry = known_.all().find(path);
    const FileFacts known = entry == known_.all().end() ? FileFacts{} : entry->second;
    if (known.use != use) known_.learn(path, {.use = use, .use_number = known.use_number + 1});
}

void Outputs::add_to_list(MemberId member, const std::string& path, FileUse use) {
    lists_[member].next.insert(path);
    lists_[member].last.insert(path);
    set_use(path, use);
}

void Outputs::end_list(MemberId member, bool looks_for_progress) {
    Lists& lists = lists_[member];
    for (const std::string& path : lists.last) {
        if (!lists.next.contains(path)) set_use(path, FileUse::none);
    }
    lists.last = std::exchange(lists.next, {});
    if (looks_for_progress) look_for_progress(member);
}

void Outputs::member_ended(MemberId member) {
    lists_.erase(member);
    seen_.clear();
}

void Outputs::note_preamble(const std::string& path, int64_t digest) {
    if (known_.all().contains(path) || ++preamble_notes_ <= most_preamble_notes)
        known_.learn(path, {.preambles = {digest}});
}

void Outputs::look_for_progress(MemberId member) {
    // A mapping changes a file and not its stamp. But while all ranks wait, only their flushes change anything.
    if (!lookers_.insert(member).second) {
        lookers_ = {member};
        seen_.clear();
    }
    size_t count = 0;
    for (const auto& [path, facts] : known_.all()) {
        if (!facts.is_preamble()) continue;
        // Other nodes have added theirs.
        if (++count > most_preamble_notes) {
            known_.learn(path, {.has_progress = true});
            continue;
        }
        const std::optional<FileStamp> stamp = stamp_of(path);
        if (std::exchange(seen_[path], stamp) == stamp && stamp) continue;
        const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
        const int64_t digest = ::digest_of(file.get());
        if (digest == 0 || std::ranges::count(facts.preambles, digest) == 0) known_.learn(path, {.has_progress = true});
    }
}

void Outputs::note_appending(const std::string& path) {
    if (appended_.size() < most_appended_files) appended_.insert(path);
}

void Outputs::note_log(const std::string& path) {
    const std::optional<FileStamp> stamp = stamp_of(path);
    set_use(path, stamp && stamp->size == 0 ? FileUse::empty_log : FileUse::log);
}

void Outputs::note_resize(const Writers& open_files) {
    check_lasting();
    lasting_.clear();
    open_before_.clear();
    for (const auto& [path, pid] : open_files) {
        // This leaves out MPI's shared memory, and the inputs that Fortran opens for writing.
        if (known_.was_written_here(path)) note_log(path);
    }
    for (const std::string& path : std::exchange(appended_, {})) set_use(path, FileUse::log);
}

void Outputs::note_lasting(const Writers& open_files) {
    for (const auto& [path, pid] : open_files) {
        if (!open_before_.contains(path) || !known_.was_written_here(path)) continue;
        lasting_[path] = pid;
        note_log(path);
    }
    open_before_ = open_files;
}

void Outputs::check_lasting() {
    std::map<int, std::vector<std::string>> open;
    std::erase_if(lasting_, [&](const auto& log) {
        const auto& [path, pid] = log;
        if (!open.contains(pid)) open[pid] = files_being_written(pid);
        // To die is not to close.
        if (std::ranges::count(open[pid], path) > 0 || is_dying(pid)) return false;
        set_use(path, FileUse::none);
        return true;
    });
}

/// An empty file is a log whose lines are in a buffer, or a result that the program writes on its way out.
void Outputs::review_empty_logs() {
    for (const auto& [path, facts] : known_.all()) {
        if (facts.use == FileUse::empty_log && is_one_document(path)) set_use(path, FileUse::none);
    }
}

std::string Outputs::obstacle_to_restoring() const {
    for (const auto& [path, facts] : known_.all()) {
        if (facts.use != FileUse::compressed || !stamp_of(path)) continue;
        return fmt::format("no other process can go on with the compressed file {}; move it away to resume", path);
    }
    return "";
}

}  // namespace ductile::agent
