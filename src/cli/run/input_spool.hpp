#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"

namespace ductile::cli {

/// What has been read of standard input, in a temporary file without a name. A disk that fills costs nothing until
/// those bytes are needed again.
class InputSpool {
public:
    uint64_t size() const { return size_; }
    void append(std::string_view piece);
    /// Frees the bytes between these positions.
    void discard(uint64_t from, uint64_t to);
    /// At least one byte. Throws Error if they were not kept.
    std::string read(uint64_t position, size_t most) const;

private:
    void lose(uint64_t from, uint64_t to, const std::string& cause);

    Descriptor file_;
    uint64_t size_ = 0;
    uint64_t lost_from_ = UINT64_MAX;
    uint64_t lost_to_ = 0;
    std::string loss_;
};

}  // namespace ductile::cli
