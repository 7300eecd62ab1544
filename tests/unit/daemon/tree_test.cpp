#include "daemon/tree.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>

namespace ductile::daemon {
namespace {

Tree star(int fan_out, int nodes) {
    Tree tree(fan_out);
    for (NodeId node = nodes - 1; node >= 0; --node) tree.attach(node, std::nullopt);
    return tree;
}

/// Gives how many moves were tried.
int arrange(Tree& tree, const std::function<bool(NodeId child, NodeId parent)>& reaches = nullptr) {
    int moves = 0;
    for (Tree::Orders orders; !(orders = tree.next_orders()).empty();) {
        for (const auto& [node, order] : orders) {
            const auto move = order.as<MoveTo>();
            if (!move) {
                tree.note_port({node, {"address"}});
                continue;
            }
            ++moves;
            !reaches || reaches(node, move->parent.node) ? tree.attach(node, move->parent.node)
                                                         : tree.note_stayed(node);
        }
    }
    return moves;
}

NodeSet subtree_of(const Tree& tree, NodeId node) {
    NodeSet nodes{node};
    for (const NodeId child : tree.children_of(node)) nodes |= subtree_of(tree, child);
    return nodes;
}

int depth_of(const Tree& tree, NodeId node) {
    const auto parent = tree.parent_of(node);
    return parent ? depth_of(tree, *parent) + 1 : 1;
}

TEST(Tree, TenThousandTakeThreeLevelsEachSubtreeIsOneRunAndEachAgentMovesOnce) {
    Tree tree = star(22, 10'000);
    EXPECT_EQ(arrange(tree), 10'000 - 22);
    for (NodeId node = 0; node < 10'000; ++node) {
        ASSERT_LE(depth_of(tree, node), 3);
        ASSERT_LE(tree.children_of(node).size(), 22U);
        ASSERT_EQ(subtree_of(tree, node).runs().size(), 1U);
    }
}

TEST(Tree, AgentsThatJoinOneByOneMakeItNoDeeper) {
    Tree tree(3);
    for (NodeId node = 0; node < 39; ++node) {
        tree.attach(node, std::nullopt);
        arrange(tree);
        ASSERT_FALSE(tree.is_overloaded());
    }
    for (NodeId node = 0; node < 39; ++node) EXPECT_LE(depth_of(tree, node), 3);
}

TEST(Tree, ASmallPoolHasOneLevel) {
    Tree tree = star(22, 22);
    EXPECT_TRUE(tree.next_orders().empty());
}

TEST(Tree, OnlyThoseBelowALostAgentMove) {
    Tree tree = star(3, 39);
    arrange(tree);
    tree.remove(0);
    for (NodeId orphan = 1; orphan <= 12; ++orphan) tree.attach(orphan, std::nullopt);
    EXPECT_EQ(arrange(tree), 11);
    EXPECT_FALSE(tree.is_overloaded());
    for (NodeId node = 1; node < 39; ++node) {
        EXPECT_LE(depth_of(tree, node), 3);
        EXPECT_LE(tree.children_of(node).size(), 3U);
    }
}

TEST(Tree, AParentBehindAFirewallIsPassedOver) {
    Tree tree = star(3, 30);
    arrange(tree, [](NodeId /*child*/, NodeId parent) { return parent != 0; });
    EXPECT_FALSE(tree.is_overloaded());
    EXPECT_TRUE(tree.children_of(0).empty());
}

TEST(Tree, WhereNoAgentReachesAnotherEachTriesTwiceAtMost) {
    Tree tree = star(3, 100);
    EXPECT_LE(arrange(tree, [](NodeId /*child*/, NodeId /*parent*/) { return false; }), 200);
    EXPECT_EQ(arrange(tree), 0);
    tree.forget_failures();
    EXPECT_EQ(arrange(tree), 97);
}

TEST(Tree, AnAgentThatWasSentToDeadParentsMovesOnceTheyHaveLeft) {
    Tree tree = star(2, 3);
    arrange(tree, [](NodeId /*child*/, NodeId /*parent*/) { return false; });
    for (const NodeId node : {3, 4}) tree.attach(node, std::nullopt);
    for (const NodeId node : {0, 1}) tree.remove(node);
    arrange(tree);
    EXPECT_FALSE(tree.is_overloaded());
}

TEST(Tree, AnOrderThatIsNotAnsweredHoldsNobodyUpForEver) {
    Tree tree = star(2, 3);
    EXPECT_EQ(tree.next_orders().at(0).first, 0);
    EXPECT_TRUE(tree.next_orders().empty());
    tree.give_up_waiting();
    arrange(tree);
    EXPECT_FALSE(tree.is_overloaded());
}

}  // namespace
}  // namespace ductile::daemon
