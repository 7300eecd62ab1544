#pragma once

// Where something stands in a job file, and how much a job file may hold.

#include <string>
#include <string_view>

#include "base/error.hpp"

namespace ductile::jobfile {

constexpr size_t max_file_bytes = size_t{1} << 20;
/// Of XML elements, or of RSL's parentheses.
constexpr size_t max_nesting = 32;
/// All that RSL's variables, or JSDL's file systems, expand to.
constexpr size_t max_expanded_bytes = size_t{1} << 20;
constexpr size_t max_groups = 256;
constexpr size_t max_transfers = 1000;
/// Of one XML element, and the Option elements of a file.
constexpr size_t max_attributes = 1000;
constexpr size_t max_options = 1000;
constexpr size_t max_path_bytes = 4096;

/// Both count from 1, and a column counts characters.
struct Place {
    int line = 1;
    int column = 1;
};

inline std::string at(Place place, const std::string& text) {
    return "line " + std::to_string(place.line) + ", column " + std::to_string(place.column) + ": " + text;
}

[[noreturn]] inline void refuse(Place place, const std::string& cause) { throw InputError(at(place, cause)); }

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

/// False for the bytes that continue a character of UTF-8.
constexpr bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) != 0x80; }

}  // namespace ductile::jobfile
