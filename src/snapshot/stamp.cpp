#include "snapshot/stamp.hpp"

#include "base/error.hpp"
#include "base/memory.hpp"
#include "base/text.hpp"

namespace ductile::snapshot {

void append_word(std::string& out, uint32_t word) {
    for (int shift = 0; shift < 32; shift += 8) out += static_cast<char>(word >> shift);
}

uint32_t word_at(std::string_view bytes, size_t offset) {
    uint32_t word = 0;
    for (size_t at = 0; at < 4; ++at) word |= uint32_t{static_cast<unsigned char>(bytes.at(offset + at))} << 8 * at;
    return word;
}

std::string stamped(std::string_view magic, const std::string& record) {
    if (record.size() > max_record_bytes) {
        throw Error("a snapshot's description exceeds the limit of " + format_bytes(max_record_bytes));
    }
    std::string bytes(magic);
    append_word(bytes, format);
    append_word(bytes, static_cast<uint32_t>(record.size()));
    return bytes + record;
}

std::string_view stamped_record(std::string_view magic, std::string_view bytes) {
    if (!magic.starts_with(bytes.substr(0, magic.size()))) {
        throw Error("is corrupt, or not Ductile's: it does not begin with " + std::string(magic));
    }
    const std::string truncated = "is truncated: it has only " + counted(std::ssize(bytes), "byte");
    if (bytes.size() < stamp_bytes) throw Error(truncated);
    const uint32_t its_format = word_at(bytes, 8);
    if (its_format > format) {
        throw Error("has format " + std::to_string(its_format) + ", but this Ductile reads only up to format " +
                    std::to_string(format) + "; use a newer release");
    }
    const size_t length = word_at(bytes, 12);
    if (its_format == 0 || length > max_record_bytes) throw Error("is corrupt: its first 16 bytes make no sense");
    if (bytes.size() < stamp_bytes + length) throw Error(truncated);
    return bytes.substr(stamp_bytes, length);
}

}  // namespace ductile::snapshot
