#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/binary.hpp"

namespace ductile {

/// Any one record, encoded. Code that only passes messages on needs to know none of their types.
class Packet {
public:
    template <Record R>
    Packet(const R& record) : kind_(R::record_name) {  // NOLINT(google-explicit-constructor): any record can be sent
        binary::write(body_, record);
    }
    Packet(std::string kind, std::string body) : kind_(std::move(kind)), body_(std::move(body)) {}

    const std::string& kind() const { return kind_; }
    const std::string& body() const { return body_; }

    template <Record R>
    bool is() const {
        return kind_ == R::record_name;
    }

    /// The record, if it is an R. Throws Error when its bytes are garbled.
    template <Record R>
    std::optional<R> as() const {
        if (!is<R>()) return std::nullopt;
        std::string_view rest = body_;
        R record = binary::read<R>(rest);
        if (!rest.empty()) binary::throw_garbled();
        return record;
    }

    /// Calls `handle(record)` for the first of `Rs` that this is. False when it is none of them.
    template <Record... Rs, class Handle>
    bool dispatch(Handle&& handle) const {
        return ((is<Rs>() && (handle(*as<Rs>()), true)) || ...);
    }

private:
    std::string kind_;
    std::string body_;
};

/// On a stream a packet travels as a frame: its length in four little-endian bytes, its kind, its body.
constexpr size_t frame_header_bytes = 4;
constexpr size_t max_frame_bytes = size_t{64} << 20;

/// Throws Error past `max_frame_bytes`.
std::string to_frame(const Packet& packet);
/// The number of bytes that follow a frame's header. Throws Error past `limit`.
size_t frame_length(std::string_view header, size_t limit = max_frame_bytes);
/// The packet in the bytes that follow the header. Throws Error when they are garbled.
Packet from_frame(std::string_view content);

}  // namespace ductile
