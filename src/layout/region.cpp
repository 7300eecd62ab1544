#include "layout/region.hpp"

#include <cstring>

namespace ductile::layout {

bool Region::is_contiguous() const {
    if (size() == 0) return true;
    const int64_t last =
        planes.at(planes.count - 1) * plane_pitch + rows.at(rows.count - 1) * row_pitch + bytes.at(bytes.count - 1);
    return last - first() + 1 == size();
}

Cursor::Cursor(const Region& region)
    : region_(region.is_contiguous() ? Region::whole(region.first(), region.size()) : region), left_(region.size()) {
    if (left_ > 0) enter_row(0);
}

void Cursor::enter_row(int64_t row) {
    row_ = row;
    offset_ = region_.planes.at(row / region_.rows.count) * region_.plane_pitch +
              region_.rows.at(row % region_.rows.count) * region_.row_pitch + region_.bytes.offset;
    left_in_row_ = region_.bytes.count;
    enter_run();
}

void copy_bytes(const std::byte* source, Cursor& from, std::byte* target, Cursor& to, int64_t size) {
    while (size > 0) {
        const int64_t stretch = std::min({from.stretch(), to.stretch(), size});
        std::memcpy(target + to.offset(), source + from.offset(), static_cast<size_t>(stretch));
        from.advance(stretch);
        to.advance(stretch);
        size -= stretch;
    }
}

}  // namespace ductile::layout
