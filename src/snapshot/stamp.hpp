#pragma once

// How every file of a snapshot begins: what it is, its format, and the length of the record that follows.

#include <cstdint>
#include <string>
#include <string_view>

namespace ductile::snapshot {

constexpr int format = 1;
constexpr size_t stamp_bytes = 16;
constexpr size_t max_record_bytes = size_t{256} << 20;

/// `magic` has eight bytes. Throws Error past `max_record_bytes`.
std::string stamped(std::string_view magic, const std::string& record);
/// The record in a file that begins with `bytes`. Throws Error with a phrase such as "is truncated: ...".
std::string_view stamped_record(std::string_view magic, std::string_view bytes);

/// Four bytes, little-endian.
void append_word(std::string& out, uint32_t word);
uint32_t word_at(std::string_view bytes, size_t offset);

}  // namespace ductile::snapshot
