#include "snapshot/store.hpp"

#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <set>
#include <tuple>

#include "base/binary.hpp"
#include "base/error.hpp"
#include "base/posix.hpp"
#include "base/text.hpp"
#include "snapshot/files.hpp"
#include "snapshot/stamp.hpp"

namespace ductile::snapshot {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view magic = "DUCTSNAP";
constexpr const char* manifest_name = "manifest";
constexpr std::string_view finish_magic = "DUCTDONE";
constexpr const char* finish_name = "ductile-finished";

void require_length(const std::string& path, const StoredPiece& piece) {
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) {
        throw InputError("the snapshot is incomplete: cannot read " + path + ": " + std::strerror(errno));
    }
    if (status.st_size == piece.bytes) return;
    throw InputError(path + (status.st_size < piece.bytes ? " is truncated" : " is corrupt") + ": it has " +
                     counted(status.st_size, "byte") + " instead of " + std::to_string(piece.bytes));
}

bool has_one_piece_for_each_rank(const Manifest& manifest) {
    std::set<std::tuple<int, int, bool>> seen;
    int64_t missing = 0;
    for (const StoredGroup& group : manifest.groups) {
        if (group.size < 1) return false;
        missing += group.size;
    }
    for (const StoredPiece& piece : manifest.pieces) {
        if (piece.group < 0 || piece.group >= std::ssize(manifest.groups) || piece.rank < 0 ||
            piece.rank >= manifest.groups[piece.group].size || !is_piece_name(piece.file) ||
            !seen.emplace(piece.group, piece.rank, piece.is_constant).second) {
            return false;
        }
        if (!piece.is_constant) --missing;
    }
    return missing == 0 && !manifest.groups.empty();
}

/// A file that is a stamp, a record and a checksum.
template <Record R>
void write_record(const std::string& folder, const std::string& name, std::string_view its_magic, const R& contents) {
    std::string record;
    binary::write(record, contents);
    std::string bytes = stamped(its_magic, record);
    append_word(bytes, checksum(bytes));
    NewFile draft(folder, "draft");
    draft.write(bytes);
    draft.keep_as(name);
}

template <Record R>
R decode(std::string_view its_magic, std::string_view bytes) {
    std::string_view record = stamped_record(its_magic, bytes);
    const size_t summed = stamp_bytes + record.size();
    if (bytes.size() < summed + sizeof(uint32_t)) throw Error("is truncated: its checksum is missing");
    if (bytes.size() > summed + sizeof(uint32_t) || word_at(bytes, summed) != checksum(bytes.substr(0, summed))) {
        throw Error("is corrupt: its checksum does not match");
    }
    try {
        return binary::read<R>(record);
    } catch (const Error&) {
        throw Error("is corrupt: its contents make no sense");
    }
}

template <Record R>
R read_record(const std::string& path, std::string_view its_magic) {
    const std::string bytes = read_stamped(open_file(path).get(), sizeof(uint32_t) + 1, path);
    try {
        return decode<R>(its_magic, bytes);
    } catch (const Error& error) {
        throw InputError(path + " " + error.what());
    }
}

Manifest load(const std::string& folder) {
    const std::string path = path_in(folder, manifest_name);
    auto manifest = read_record<Manifest>(path, magic);
    if (has_one_piece_for_each_rank(manifest)) return manifest;
    throw InputError(path + " is corrupt: it does not name one piece for each rank");
}

/// Whether the folder's `manifest` is some other file, and not even the stump of one that was written here.
bool has_foreign_manifest(const std::string& folder) {
    const std::string path = path_in(folder, manifest_name);
    return holds_snapshot(folder) && !magic.starts_with(read_part(open_file(path).get(), 0, magic.size(), path));
}

/// Tells the folder's snapshot from any other, as the names of pieces are never used twice. Empty where it has none.
std::string identity_of_snapshot(const std::string& folder) {
    if (!holds_snapshot(folder)) return "";
    const Manifest manifest = load(folder);
    return std::ranges::find(manifest.pieces, false, &StoredPiece::is_constant)->file;
}

Description description_in(int fd, const std::string& name) {
    const std::string head = read_stamped(fd, 0, name);
    struct stat status {};
    if (::fstat(fd, &status) != 0) throw_errno("cannot read " + name);
    try {
        return describe_piece(head, status.st_size, name);
    } catch (const Error& error) {
        throw InputError(error.what());
    }
}

}  // namespace

uint32_t checksum(std::string_view bytes, uint32_t so_far) {
    if (bytes.empty()) return so_far;  // zlib takes a null pointer as a request to start anew.
    return static_cast<uint32_t>(::crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

StoredPiece write_piece(const std::string& folder, int group, int fd, const std::function<void()>& on_progress) {
    const std::string name = "a piece of the snapshot";
    const Description description = description_in(fd, name);
    const std::string label = std::to_string(description.snapshot) + "-" + std::to_string(group) + "-" +
                              std::to_string(description.rank) + (description.is_constant ? "-constant" : "");
    StoredPiece stored{.group = group, .rank = description.rank, .is_constant = description.is_constant};
    NewFile file(folder, label);
    read_parts(fd, name, [&](std::string_view part) {
        file.write(part);
        on_progress();
        stored.bytes += std::ssize(part);
        stored.checksum = checksum(part, stored.checksum);
    });
    stored.file = file.keep();
    return stored;
}

void seal(const std::string& folder, Manifest manifest) {
    const std::string failure = "cannot complete the snapshot in " + folder;
    if (!has_one_piece_for_each_rank(manifest)) throw Error(failure + ": there is not one piece for each rank");
    try {
        for (const StoredPiece& piece : manifest.pieces) require_length(path_in(folder, piece.file), piece);
    } catch (const InputError& error) {
        throw Error(error.what() + std::string("; all nodes must share the folder, and no other job may write to it"));
    }
    const std::string path = path_in(folder, manifest_name);
    if (has_foreign_manifest(folder)) {
        throw Error(failure + ": " + path + " is not Ductile's; move it away, or choose another folder");
    }
    manifest.written = std::time(nullptr);
    write_record(folder, manifest_name, magic, manifest);
    ::unlink(finish_path(folder).c_str());
}

void sweep(const std::string& folder, std::optional<int> number) noexcept {
    try {
        const std::string start = std::string(file_prefix) + (number ? std::to_string(*number) + "-" : "");
        std::set<std::string> named;
        if (holds_snapshot(folder) && !(number && has_foreign_manifest(folder))) {
            for (const StoredPiece& piece : load(folder).pieces) named.insert(piece.file);
        }
        for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
            const std::string file = entry.path().filename();
            if (is_piece_name(file) && file.starts_with(start) && !named.contains(file)) ::unlink(entry.path().c_str());
        }
    } catch (const std::exception&) {
        return;  // The next sweep finds what this one has left.
    }
}

bool holds_snapshot(const std::string& folder) {
    struct stat status {};
    // A manifest that cannot be looked at may well be there.
    return ::lstat(path_in(folder, manifest_name).c_str(), &status) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

Manifest read_manifest(const std::string& folder, const std::function<void()>& on_progress) {
    if (!holds_snapshot(folder)) {
        std::error_code ignored;
        throw InputError("there is no snapshot in " + folder + ": " +
                         (fs::is_directory(folder, ignored) ? "it has no manifest" : "it is not a folder"));
    }
    Manifest manifest = load(folder);
    for (const StoredPiece& piece : manifest.pieces) {
        require_length(path_in(folder, piece.file), piece);
        on_progress();
    }
    return manifest;
}

Descriptor open_piece(const std::string& folder, const StoredPiece& piece,
                      const std::function<void(std::string_view)>& take) {
    const std::string path = path_in(folder, piece.file);
    require_length(path, piece);
    Descriptor file = open_file(path);
    int64_t bytes = 0;
    uint32_t sum = 0;
    read_parts(file.get(), path, [&](std::string_view part) {
        bytes += std::ssize(part);
        sum = checksum(part, sum);
        take(part);
    });
    if (bytes < piece.bytes) throw InputError(path + " is truncated: it became shorter while it was being read");
    if (bytes > piece.bytes || sum != piece.checksum)
        throw InputError(path + " is corrupt: its checksum does not match");
    description_in(file.get(), path);
    return file;
}

Description read_description(const std::string& folder, const StoredPiece& piece) {
    const std::string path = path_in(folder, piece.file);
    return description_in(open_file(path).get(), path);
}

std::string finish_path(const std::string& folder) { return path_in(folder, finish_name); }

void write_finish(const std::string& folder, Finish finish) {
    finish.snapshot = identity_of_snapshot(folder);
    write_record(folder, finish_name, finish_magic, finish);
}

std::optional<Finish> read_finish(const std::string& folder) {
    if (!exists(finish_path(folder))) return std::nullopt;
    auto finish = read_record<Finish>(finish_path(folder), finish_magic);
    if (finish.snapshot != identity_of_snapshot(folder)) return std::nullopt;
    return finish;
}

void remove_finish(const std::string& folder) {
    if (::unlink(finish_path(folder).c_str()) == 0 || errno == ENOENT) return;
    throw InputError("cannot remove " + finish_path(folder) + ": " + std::strerror(errno));
}

}  // namespace ductile::snapshot
