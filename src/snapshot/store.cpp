#include "snapshot/store.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <set>
#include <tuple>

#include "base/binary.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "snapshot/stamp.hpp"

namespace ductile::snapshot {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view magic = "DUCTSNAP";
constexpr const char* manifest_name = "manifest";
/// Of every other file that is written here, so that a sweep cannot mistake one of the user's.
constexpr std::string_view prefix = "ductile-";
constexpr std::string_view suffix = ".piece";

std::string path_in(const std::string& folder, const std::string& file) { return fs::path(folder) / file; }

bool is_piece_name(const std::string& file) {
    return file.starts_with(prefix) && file.ends_with(suffix) && file.find('/') == std::string::npos;
}

/// Gives the new file's path.
std::string write_new_file(const std::string& folder, const std::string& label, std::string_view bytes) {
    const std::string failure = "cannot write a snapshot to " + folder;
    std::error_code error;
    fs::create_directories(folder, error);
    if (error) throw Error(failure + ": " + error.message());
    std::string path = path_in(folder, std::string(prefix) + label + "-XXXXXX" + std::string(suffix));
    const Descriptor file(::mkostemps(path.data(), static_cast<int>(suffix.size()), O_CLOEXEC));
    if (!file) throw_errno(failure);
    try {
        while (!bytes.empty()) {
            const ssize_t count = ::write(file.get(), bytes.data(), bytes.size());
            if (count < 0 && errno != EINTR) throw_errno(failure);
            bytes.remove_prefix(static_cast<size_t>(std::max<ssize_t>(count, 0)));
        }
        if (::fsync(file.get()) != 0) throw_errno(failure);
    } catch (const Error&) {
        ::unlink(path.c_str());
        throw;
    }
    return path;
}

void sync_folder(const std::string& folder) {
    const Descriptor file(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    // EINVAL: this file system cannot sync a folder.
    if (!file || (::fsync(file.get()) != 0 && errno != EINVAL)) throw_errno("cannot write a snapshot to " + folder);
}

/// Does not wait for the writer of a pipe that stands in the file's place.
Descriptor open_file(const std::string& path) {
    Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!file) throw InputError("cannot read " + path + ": " + std::strerror(errno));
    if (!fs::is_regular_file(path)) throw InputError("cannot read " + path + ": it is not a plain file");
    return file;
}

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

Manifest decode(std::string_view bytes) {
    std::string_view record = stamped_record(magic, bytes);
    const size_t summed = stamp_bytes + record.size();
    if (bytes.size() < summed + sizeof(uint32_t)) throw Error("is truncated: its checksum is missing");
    if (bytes.size() > summed + sizeof(uint32_t) || word_at(bytes, summed) != checksum(bytes.substr(0, summed))) {
        throw Error("is corrupt: its checksum does not match");
    }
    Manifest manifest;
    try {
        manifest = binary::read<Manifest>(record);
    } catch (const Error&) {
        throw Error("is corrupt: its contents make no sense");
    }
    if (!has_one_piece_for_each_rank(manifest)) throw Error("is corrupt: it does not name one piece for each rank");
    return manifest;
}

Manifest load(const std::string& folder) {
    const std::string path = path_in(folder, manifest_name);
    const MappedFile file(open_file(path).get());
    try {
        return decode(file.bytes());
    } catch (const Error& error) {
        throw InputError(path + " " + error.what());
    }
}

/// Whether the folder's `manifest` is some other file, and not even the stump of one that was written here.
bool has_foreign_manifest(const std::string& folder) {
    if (!holds_snapshot(folder)) return false;
    const MappedFile file(open_file(path_in(folder, manifest_name)).get());
    return !magic.starts_with(file.bytes().substr(0, magic.size()));
}

Description description_in(const MappedFile& file, const std::string& path) {
    try {
        return Piece(file, path).description();
    } catch (const Error& error) {
        throw InputError(error.what());
    }
}

}  // namespace

uint32_t checksum(std::string_view bytes, uint32_t so_far) {
    if (bytes.empty()) return so_far;  // zlib takes a null pointer as a request to start anew.
    return static_cast<uint32_t>(::crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

StoredPiece write_piece(const std::string& folder, int group, int fd) {
    const MappedFile file(fd);
    const Description description = Piece(file).description();
    const std::string label = std::to_string(description.snapshot) + "-" + std::to_string(group) + "-" +
                              std::to_string(description.rank) + (description.is_constant ? "-constant" : "");
    return {.group = group,
            .rank = description.rank,
            .is_constant = description.is_constant,
            .file = fs::path(write_new_file(folder, label, file.bytes())).filename(),
            .bytes = std::ssize(file.bytes()),
            .checksum = checksum(file.bytes())};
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
    std::string record;
    binary::write(record, manifest);
    std::string bytes = stamped(magic, record);
    append_word(bytes, checksum(bytes));

    const std::string draft = write_new_file(folder, manifest_name, bytes);
    sync_folder(folder);
    if (::rename(draft.c_str(), path.c_str()) != 0) throw_errno(failure);
    sync_folder(folder);
}

void sweep(const std::string& folder, std::optional<int> number) noexcept {
    try {
        const std::string start = std::string(prefix) + (number ? std::to_string(*number) + "-" : "");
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

Manifest read_manifest(const std::string& folder) {
    if (!holds_snapshot(folder)) {
        std::error_code ignored;
        throw InputError("there is no snapshot in " + folder + ": " +
                         (fs::is_directory(folder, ignored) ? "it has no manifest" : "it is not a folder"));
    }
    Manifest manifest = load(folder);
    for (const StoredPiece& piece : manifest.pieces) require_length(path_in(folder, piece.file), piece);
    return manifest;
}

Descriptor open_piece(const std::string& folder, const StoredPiece& piece) {
    const std::string path = path_in(folder, piece.file);
    require_length(path, piece);
    Descriptor file = open_file(path);
    const MappedFile mapped(file.get());
    if (checksum(mapped.bytes()) != piece.checksum) throw InputError(path + " is corrupt: its checksum does not match");
    description_in(mapped, path);
    return file;
}

Description read_description(const std::string& folder, const StoredPiece& piece) {
    const std::string path = path_in(folder, piece.file);
    return description_in(MappedFile(open_file(path).get()), path);
}

}  // namespace ductile::snapshot
