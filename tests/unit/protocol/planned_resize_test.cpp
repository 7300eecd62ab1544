#include "protocol/planned_resize.hpp"

#include <gtest/gtest.h>

#include "base/error.hpp"

namespace ductile {
namespace {

Seats two_nodes() { return {{.member = 0, .node = "a"}, {.member = 1, .node = "b", .node_id = 1}}; }

Hold move_to_third_node() {
    return {.newcomers = {{.member = 2, .node = "c", .node_id = 2}}, .leavers = {1}, .digest = digest_of(two_nodes())};
}

TEST(PlannedResize, HasAWorldBetweenOnlyWhereOldAndNewProcessesMeet) {
    const PlannedResize resize = apply_hold(move_to_third_node(), share(two_nodes()), Mode::in_place);
    EXPECT_EQ(members_of(*resize.between), (MemberSet{0, 1, 2}));
    EXPECT_EQ(members_of(*resize.after), (MemberSet{0, 2}));
    EXPECT_TRUE(apply_hold(move_to_third_node(), share(two_nodes()), Mode::restart).between->empty());
}

TEST(PlannedResize, IsRefusedByAnAgentThatHasAnotherWorld) {
    Seats moved = two_nodes();
    moved.back().node_id = 2;
    for (const Seats& world :
         {Seats(), Seats{two_nodes().front()}, Seats{two_nodes().back(), two_nodes().front()}, moved})
        EXPECT_THROW(apply_hold(move_to_third_node(), share(world), Mode::in_place), Error);
}

}  // namespace
}  // namespace ductile
