#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace ductile::client {

/// The node has no room for a copy.
struct LackOfMemory : Error {
    using Error::Error;
};

/// A file for a piece of a snapshot. After a failure, which throws Error, it is of no further use.
class PieceFile {
public:
    /// Each is padded to the alignment of a piece.
    using Parts = std::vector<std::span<const std::byte>>;

    /// In memory, or without a name in `folder`.
    explicit PieceFile(const std::string& folder = "");
    PieceFile(const PieceFile&) = delete;
    PieceFile& operator=(const PieceFile&) = delete;
    ~PieceFile();

    /// Makes `parts` the whole of the file. `savers` processes of the node, this one too, may be doing so at once.
    void write(const Parts& parts, int savers);
    /// Maps the file with all its pages if it can, so that `write` is a plain memcpy and `holds` a memcmp.
    void prepare_for_reuse();
    /// Whether `write` would leave it as it is.
    bool holds(const Parts& parts) const;
    /// False once the agent has freed it; see link::Saved.
    bool is_intact() const;
    Descriptor share() const;

private:
    void set_length(size_t bytes);
    void put(size_t offset, std::span<const std::byte> bytes);
    bool has_at(size_t offset, std::span<const std::byte> bytes) const;
    void require_memory_from(size_t offset);
    void remap(size_t bytes);
    void unmap();

    Descriptor file_;
    std::string place_;  ///< For errors.
    bool takes_memory_ = true;
    int savers_ = 1;
    size_t length_ = 0;
    size_t afforded_ = 0;  ///< Up to here it has its memory, or may take it without looking.
    std::byte* mapping_ = nullptr;
    size_t mapped_ = 0;
};

}  // namespace ductile::client
