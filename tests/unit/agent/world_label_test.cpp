#include "agent/mpi/world_label.hpp"

#include <gtest/gtest.h>

namespace ductile::agent {
namespace {

TEST(WorldLabel, EndsInFifteenBitsAndDiffersForEachNumber) {
    EXPECT_EQ(world_label("from", 0), "from@0");
    EXPECT_EQ(world_label("from", 32767), "from@32767");
    EXPECT_EQ(world_label("from", 32768), "from1@0");
    EXPECT_EQ(world_label("from", -1), "from131071@32767");
}

}  // namespace
}  // namespace ductile::agent
