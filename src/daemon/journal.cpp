#include "daemon/journal.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <ctime>

#include "base/error.hpp"
#include "core/state/checkpoint_codec.hpp"
#include "io/connection.hpp"
#include "io/descriptors.hpp"

namespace ductile::daemon {
namespace {

uint64_t checksum_of(std::string_view bytes) {
    return ::crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

/// A line with the format and the release, then entries: each a Frame, and a packet's kind and body.
std::string first_line() { return fmt::format("ductile-journal 1 {} {}\n", DUCTILE_VERSION, io::protocol_version); }

struct Frame {
    uint64_t length = 0;
    uint64_t inverse = 0;  ///< Tells a damaged length from an entry that is torn.
    uint64_t checksum = 0;
};

std::string path_in(const io::PoolFolder& pool) { return pool.path() + "/journal"; }

std::string framed(const Packet& entry) {
    std::string bytes(sizeof(Frame), '\0');
    binary::write(bytes, entry.kind());
    bytes += entry.body();
    const std::string_view content = std::string_view(bytes).substr(sizeof(Frame));
    const Frame frame{content.size(), ~content.size(), checksum_of(content)};
    std::memcpy(bytes.data(), &frame, sizeof frame);
    return bytes;
}

/// Nothing where `rest` ends within the entry.
std::optional<Packet> take_entry(std::string_view& rest) {
    Frame frame;
    if (rest.size() < sizeof frame) return std::nullopt;
    std::memcpy(&frame, rest.data(), sizeof frame);
    if (frame.inverse != ~frame.length) throw Error("it is damaged");
    if (rest.size() - sizeof frame < frame.length) return std::nullopt;
    const std::string_view content = rest.substr(sizeof frame, frame.length);
    if (checksum_of(content) != frame.checksum) throw Error("it is damaged");
    rest.remove_prefix(sizeof frame + content.size());
    return from_frame(content);
}

/// Nothing for a journal that is missing or too old. Without `is_whole`, it has no entries.
std::optional<JournalContents> read_contents(const std::string& path, bool is_whole) {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status = {};
    if (!file && errno == ENOENT) return std::nullopt;
    if (!file || ::fstat(file.get(), &status) != 0) throw_errno("it cannot be read");

    std::string bytes;
    std::string_view rest;
    std::optional<Packet> setup;
    const std::string expected = first_line();
    while (!setup) {
        if (!io::read_some(file.get(), bytes)) throw Error("it is cut short");
        if (!bytes.starts_with(expected)) throw Error("another release of Ductile wrote it, or it is damaged");
        rest = std::string_view(bytes).substr(expected.size());
        setup = take_entry(rest);
    }
    JournalContents contents;
    std::string_view body = setup->body();
    contents.setup = core::checkpoint::load<PoolSetup>(body);

    // Its coordinator wrote to it at least ten times within the timeout.
    const Duration patience = contents.setup.options.patience();
    const std::chrono::seconds age(std::time(nullptr) - status.st_mtime);
    if (age > patience + patience / 10 + std::chrono::seconds(1)) return std::nullopt;
    if (!is_whole) return contents;

    const size_t taken = bytes.size() - rest.size();
    while (io::read_some(file.get(), bytes)) {
    }
    if (std::ssize(bytes) < status.st_size) throw_errno("it cannot be read");
    rest = std::string_view(bytes).substr(taken);
    while (auto entry = take_entry(rest)) contents.entries.push_back(std::move(*entry));
    if (contents.entries.empty()) throw Error("it is cut short");
    contents.bytes = bytes.size() - rest.size();
    return contents;
}

}  // namespace

std::optional<JournalContents> read_journal(const io::PoolFolder& pool) {
    try {
        return read_contents(path_in(pool), true);
    } catch (const Error& error) {
        throw_unusable_journal(pool, error.what());
    }
}

void throw_unusable_journal(const io::PoolFolder& pool, const std::string& cause) {
    throw Error(
        fmt::format("cannot take up the pool {} from {}: {}; remove that file to give up its jobs and start anew",
                    pool.name(), path_in(pool), cause));
}

bool has_journal(const io::PoolFolder& pool) {
    try {
        return read_contents(path_in(pool), false).has_value();
    } catch (const Error&) {
        return false;
    }
}

JournalWriter::JournalWriter(const io::PoolFolder& pool, const PoolSetup& setup, const Packet& checkpoint)
    : path_(path_in(pool)) {
    std::string body;
    core::checkpoint::save(body, setup);
    const std::string bytes = first_line() + framed({"setup", std::move(body)}) + framed(checkpoint);
    io::replace_file(path_, bytes);
    size_ = checkpoint_size_ = bytes.size();
    open();
}

JournalWriter::JournalWriter(const io::PoolFolder& pool, const JournalContents& contents)
    : path_(path_in(pool)), size_(contents.bytes), checkpoint_size_(contents.entries.front().body().size()) {
    open();
}

void JournalWriter::open() {
    file_.reset(::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!file_ || ::ftruncate(file_.get(), static_cast<off_t>(size_)) != 0) throw_errno("cannot write " + path_);
}

void JournalWriter::append(const Packet& entry) {
    const std::string bytes = framed(entry);
    io::write_all(file_.get(), bytes, path_);
    size_ += bytes.size();
}

void JournalWriter::remove(const io::PoolFolder& pool) { ::unlink(path_in(pool).c_str()); }

}  // namespace ductile::daemon
