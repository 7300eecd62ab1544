#include "base/error.hpp"
#include "model/size_set.hpp"
#include "target.hpp"

namespace ductile::fuzz {
namespace {

void check(const SizeSet& sizes) {
    if (sizes.empty()) return;
    require(sizes.min() >= 1 && sizes.max() <= SizeSet::max_size, "sizes are within their limits");
    require(sizes.contains(sizes.min()) && sizes.contains(sizes.max()), "both ends are members");
    require(!sizes.at_most(sizes.min() - 1) && !sizes.at_least(sizes.max() + 1), "nothing lies beyond the ends");
    const SizeSet again = SizeSet::parse(sizes.to_string());
    require(again.count() == sizes.count() && again.intersect(sizes).count() == sizes.count(), "a set reads back");
}

void check_wishes(const std::vector<GroupWish>& wishes) {
    SizeSet common = SizeSet::any();
    for (const GroupWish& wish : wishes) {
        require(wish.sizes.empty() == (wish.change != 0), "a wish is either absolute or relative");
        if (wish.sizes.empty()) continue;
        const int factor = wish.sizes.min();
        for (const SizeSet& sizes :
             {wish.sizes, common.multiples_of(factor), common.times(factor), common.divided_by(factor)})
            check(sizes);
        common = common.intersect(wish.sizes);
        require(common.count() <= wish.sizes.count(), "an intersection adds nothing");
    }
}

}  // namespace
}  // namespace ductile::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace ductile;
    std::vector<GroupWish> wishes;
    try {
        wishes = parse_wishes(fuzz::as_text(data, size));
    } catch (const InputError&) {
        return 0;
    }
    fuzz::check_wishes(wishes);
    return 0;
}
