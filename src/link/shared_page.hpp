#pragma once

#include <memory>

#include "base/descriptor.hpp"
#include "link/page.hpp"

namespace ductile::link {

struct UnmapPage {
    void operator()(Page* page) const;
};
/// A mapping of a Page. It outlives the descriptor that it was made from.
using SharedPage = std::unique_ptr<Page, UnmapPage>;

/// A nameless file that holds a new Page, for both sides to map. It cannot be truncated under them.
Descriptor create_page();
SharedPage map_page(const Descriptor& file);

}  // namespace ductile::link
