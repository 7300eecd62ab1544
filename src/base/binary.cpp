#include "base/binary.hpp"

#include "base/error.hpp"

namespace ductile::binary {

void write_number(std::string& out, uint64_t number) {
    for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
    out += static_cast<char>(number);
}

uint64_t read_number(std::string_view& in) {
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && !in.empty(); shift += 7) {
        const auto byte = static_cast<unsigned char>(in.front());
        in.remove_prefix(1);
        number |= static_cast<uint64_t>(byte & 0x7f) << shift;
        if (byte < 0x80) return number;
    }
    throw_garbled();
}

size_t read_length(std::string_view& in) {
    const uint64_t length = read_number(in);
    if (length > in.size()) throw_garbled();
    return length;
}

void throw_garbled() { throw Error("garbled message"); }

}  // namespace ductile::binary
