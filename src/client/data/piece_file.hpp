#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/descriptor.hpp"

namespace ductile::client {

/// A memory file for a piece of a snapshot. After a failure, which throws Error, it is of no further use.
class PieceFile {
public:
    /// Each is padded to the alignment of a piece.
    using Parts = std::vector<std::span<const std::byte>>;

    PieceFile();
    PieceFile(const PieceFile&) = delete;
    PieceFile& operator=(const PieceFile&) = delete;
    ~PieceFile();

    /// Makes `parts` the whole of the file.
    void write(const Parts& parts);
    /// Maps the file with all its pages, so that the next `write` is a plain memcpy.
    void prepare_for_reuse();
    Descriptor share() const;

private:
    void set_length(size_t bytes);
    void put(size_t offset, std::span<const std::byte> bytes);
    void remap(size_t bytes);
    void unmap();

    Descriptor file_;
    size_t length_ = 0;
    std::byte* mapping_ = nullptr;
    size_t mapped_ = 0;
};

}  // namespace ductile::client
