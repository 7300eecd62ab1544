#include "base/memory.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

namespace ductile {
namespace {

/// A made-up /proc and /sys.
class NodeHeadroom : public testing::Test {
public:
    void SetUp() override {
        ASSERT_NE(::mkdtemp(root.data()), nullptr);
        write("/proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    4000 kB\nSwapFree: 96 kB\n");
    }
    void TearDown() override { std::filesystem::remove_all(root); }
    void write(const std::string& path, const std::string& text) const {
        std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
        std::ofstream(root + path) << text;
    }

    std::string root = testing::TempDir() + "ductile-memory-XXXXXX";
};

TEST_F(NodeHeadroom, CountsSwap) { EXPECT_EQ(node_headroom(root).bytes, 4096 * 1024); }

TEST_F(NodeHeadroom, FindsTheLimitOfAnEnclosingGroup) {
    write("/proc/self/cgroup", "0::/job/step\n");
    write("/sys/fs/cgroup/job/step/memory.max", "max\n");
    write("/sys/fs/cgroup/job/memory.max", "5000\n");
    write("/sys/fs/cgroup/job/memory.current", "4000\n");
    write("/sys/fs/cgroup/job/memory.stat", "anon 3700\ninactive_file 200\nactive_file 100\n");
    EXPECT_EQ(node_headroom(root).bytes, 1300);
    EXPECT_EQ(node_headroom(root).limit, "the control group's memory limit");
}

TEST_F(NodeHeadroom, ReadsVersionOneGroups) {
    write("/proc/self/cgroup", "5:cpu,cpuacct:/\n4:memory:/job\n");
    write("/sys/fs/cgroup/memory/job/memory.limit_in_bytes", "5000\n");
    write("/sys/fs/cgroup/memory/job/memory.usage_in_bytes", "6000\n");
    EXPECT_EQ(node_headroom(root).bytes, 0);
}

TEST(FormatBytes, PicksAUnit) {
    EXPECT_EQ(format_bytes(512), "512 bytes");
    EXPECT_EQ(format_bytes(int64_t{7} << 19), "3.5 MiB");
    EXPECT_EQ(format_bytes(INT64_MAX), "8.0 EiB");
}

}  // namespace
}  // namespace ductile
