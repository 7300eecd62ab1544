#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "layout/axis.hpp"

namespace ductile::layout {

/// Some bytes of a buffer, in rising order: the same `bytes` of certain rows of certain planes.
struct Region {
    Span planes = Span::whole(0, 1);
    Span rows = Span::whole(0, 1);
    Span bytes;
    int64_t plane_pitch = 0;
    int64_t row_pitch = 0;

    static Region whole(int64_t offset, int64_t size) { return {.bytes = Span::whole(offset, size)}; }

    int64_t size() const { return planes.count * rows.count * bytes.count; }
    int64_t first() const { return planes.offset * plane_pitch + rows.offset * row_pitch + bytes.offset; }
    bool is_contiguous() const;
};

/// Walks through a region, one stretch of adjacent bytes at a time.
class Cursor {
public:
    explicit Cursor(const Region& region);

    /// Bytes of the region that have not been passed.
    int64_t left() const { return left_; }
    int64_t offset() const { return offset_; }
    /// Adjacent bytes from `offset` on.
    int64_t stretch() const { return stretch_; }

    /// By at most `stretch`.
    void advance(int64_t bytes) {
        offset_ += bytes;
        left_ -= bytes;
        stretch_ -= bytes;
        if (stretch_ > 0 || left_ == 0) return;
        if (left_in_row_ == 0) return enter_row(row_ + 1);
        offset_ += region_.bytes.stride - region_.bytes.run;
        enter_run();
    }

private:
    void enter_row(int64_t row);
    void enter_run() {
        stretch_ = std::min(region_.bytes.run, left_in_row_);
        left_in_row_ -= stretch_;
    }

    Region region_;
    int64_t left_;
    int64_t row_ = 0;          ///< Counted through all planes.
    int64_t left_in_row_ = 0;  ///< After this run.
    int64_t offset_ = 0;
    int64_t stretch_ = 0;
};

/// Copies the next `size` bytes under one cursor to those under the other, and advances both.
void copy_bytes(const std::byte* source, Cursor& from, std::byte* target, Cursor& to, int64_t size);

}  // namespace ductile::layout
