#include "base/packet.hpp"

#include "base/error.hpp"

namespace ductile {
namespace {

void check_length(size_t length, size_t limit) {
    if (length <= limit) return;
    throw Error("oversized message: " + std::to_string(length) + " bytes, and the limit is " + std::to_string(limit));
}

}  // namespace

std::string to_frame(const Packet& packet) {
    std::string frame(frame_header_bytes, '\0');
    binary::write(frame, packet.kind());
    frame += packet.body();
    const size_t length = frame.size() - frame_header_bytes;
    check_length(length, max_frame_bytes);
    for (size_t i = 0; i < frame_header_bytes; ++i) frame[i] = static_cast<char>(length >> (8 * i));
    return frame;
}

size_t frame_length(std::string_view header, size_t limit) {
    size_t length = 0;
    for (size_t i = 0; i < frame_header_bytes; ++i) {
        length |= size_t{static_cast<unsigned char>(header.at(i))} << (8 * i);
    }
    check_length(length, limit);
    return length;
}

Packet from_frame(std::string_view content) {
    auto kind = binary::read<std::string>(content);
    return {std::move(kind), std::string(content)};
}

}  // namespace ductile
