#include <gtest/gtest.h>

#include <cstdlib>
#include <random>
#include <set>

#include "agent/binding/core_plan.hpp"
#include "agent/binding/topology.hpp"
#include "agent/mpi/spawn_keys.hpp"
#include "agent/process/environment.hpp"
#include "agent/process/input_pipe.hpp"
#include "agent/process/output_pipe.hpp"
#include "base/error.hpp"

namespace ductile::agent {
namespace {

TEST(LineBuffer, GivesWholeLinesHoweverTheyAreCut) {
    const std::string text("one\n\ntwo\r\nthr\0ee\nrest", 21);
    for (size_t piece = 1; piece <= text.size(); ++piece) {
        LineBuffer buffer;
        std::string all;
        for (size_t at = 0; at < text.size(); at += piece) {
            const std::string lines = buffer.add(text.substr(at, piece));
            EXPECT_TRUE(lines.empty() || lines.ends_with('\n'));
            all += lines;
        }
        EXPECT_EQ(all, text.substr(0, 17));
        EXPECT_EQ(buffer.take_rest(), "rest");
    }
}

TEST(LineBuffer, GivesUpOnAnOverlongLine) {
    LineBuffer buffer;
    EXPECT_EQ(buffer.add(std::string(LineBuffer::max_line_bytes - 1, 'x')), "");
    EXPECT_EQ(buffer.add("x").size(), LineBuffer::max_line_bytes);
    EXPECT_FALSE(buffer.has_rest());
}

TEST(InputPipe, KnowsHowFarItsReaderHasComeAndEndsWithItsStretch) {
    io::EventLoop loop;
    std::vector<uint64_t> asked;
    InputPipe pipe(loop, 10, 16, [&](uint64_t position) { asked.push_back(position); });
    const Descriptor reader = pipe.read_end();
    pipe.receive({.position = 0, .data = "for an earlier pipe"});
    pipe.receive({.position = 10, .data = "abcd"});
    pipe.receive({.position = 14, .data = "efgh"});
    EXPECT_EQ(asked, (std::vector<uint64_t>{10, 14}));

    std::string text(2, ' ');
    ASSERT_EQ(::read(reader.get(), text.data(), text.size()), 2);
    EXPECT_EQ(pipe.position(), 12U);
    while (io::read_some(reader.get(), text)) {
    }
    EXPECT_EQ(text, "abcdef");
}

std::shared_ptr<void> always(int core) { return std::make_shared<int>(core); }
using Processes = std::vector<CorePlan::Process>;

std::optional<int> core_of(const CorePlan& plan, CorePlan::Process process) {
    const std::vector<int> cores = plan.cores_of(process);
    return cores.empty() ? std::nullopt : std::optional(cores.front());
}

TEST(CorePlan, GivesAProcessACoreForEachThreadOrNone) {
    using Cores = std::vector<int>;
    CorePlan plan(6, always);
    plan.add({1, 0}, true, 2);
    plan.add({1, 1}, true, 2);
    plan.settle();
    EXPECT_EQ(plan.cores_of({1, 0}), (Cores{0, 1}));
    EXPECT_EQ(plan.cores_of({1, 1}), (Cores{2, 3}));

    plan.add({1, 0}, true, 4);
    EXPECT_EQ(plan.settle(), (Processes{{1, 0}}));
    EXPECT_EQ(plan.cores_of({1, 0}), (Cores{0, 1, 4, 5}));
    plan.add({1, 0}, true, 1);
    EXPECT_EQ(plan.settle(), (Processes{{1, 0}}));
    EXPECT_EQ(plan.cores_of({1, 0}), (Cores{0}));

    plan.add({2, 0}, true, 4);
    plan.settle();
    EXPECT_TRUE(plan.is_crowded());
    EXPECT_EQ(plan.cores_of({1, 1}), Cores());

    CorePlan shared(2, [](int core) { return core == 0 ? nullptr : always(core); });
    shared.add({1, 0}, true, 2);
    shared.settle();
    EXPECT_EQ(shared.cores_of({1, 0}), Cores());
}

TEST(CorePlan, UnbindsAllWhileOversubscribedAndBindsThemAgain) {
    CorePlan plan(2, always);
    plan.add({1, 0}, true);
    plan.add({2, 0}, true);
    plan.settle();
    EXPECT_EQ(core_of(plan, {1, 0}), 0);
    EXPECT_EQ(core_of(plan, {2, 0}), 1);
    EXPECT_FALSE(plan.is_crowded());

    plan.add({2, 1}, true);
    EXPECT_EQ(plan.settle(), (Processes{{1, 0}, {2, 0}}));
    EXPECT_EQ(core_of(plan, {1, 0}), std::nullopt);
    EXPECT_TRUE(plan.is_crowded());
    EXPECT_FALSE(plan.is_crowded(1));

    plan.remove({1, 0});
    EXPECT_EQ(plan.settle(), (Processes{{2, 0}, {2, 1}}));
}

TEST(CorePlan, KeepsOffTheCoresOfOtherAgents) {
    CorePlan plan(2, [](int core) { return core == 0 ? nullptr : always(core); });
    plan.add({1, 0}, true);
    plan.settle();
    EXPECT_EQ(core_of(plan, {1, 0}), 1);
    EXPECT_FALSE(plan.is_crowded());
    plan.add({1, 1}, true);
    plan.settle();
    EXPECT_EQ(core_of(plan, {1, 1}), std::nullopt);
    EXPECT_TRUE(plan.is_crowded());
}

TEST(CorePlan, NeverSharesACoreOrMovesAProcessBetweenCores) {
    constexpr size_t cores = 6;
    std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a test must repeat
    CorePlan plan(cores, always);
    std::map<CorePlan::Process, std::optional<int>> seen;
    for (int step = 0; step < 2000; ++step) {
        const CorePlan::Process toggled{random() % 3, random() % 4};
        if (seen.erase(toggled) > 0) {
            plan.remove(toggled);
        } else {
            plan.add(toggled, toggled.first != 0);
            seen[toggled];
        }
        for (const auto& process : plan.settle()) {
            ASSERT_NE(seen.at(process).has_value(), core_of(plan, process).has_value());
            seen[process] = core_of(plan, process);
        }
        std::set<int> used;
        for (const auto& [process, core] : seen) {
            ASSERT_EQ(core, core_of(plan, process));
            ASSERT_EQ(core.has_value(), process.first != 0 && seen.size() <= cores);
            ASSERT_TRUE(!core || used.insert(*core).second);
        }
    }
}

TEST(Topology, ACoreHasAllItsHardwareThreads) {
    ::setenv("HWLOC_SYNTHETIC", "package:2 core:2 pu:2(indexes=0,4,1,5,2,6,3,7)", 1);
    const Topology topology = Topology::load();
    ::unsetenv("HWLOC_SYNTHETIC");
    EXPECT_EQ(topology.cores, (std::vector<Cpus>{{0, 4}, {1, 5}, {2, 6}, {3, 7}}));
    EXPECT_FALSE(topology.is_real);
}

TEST(Topology, ACoreIsReservedOnce) {
    const Cpus core{::getpid() + (1 << 22)};
    auto first = reserve_core(core);
    EXPECT_TRUE(first);
    EXPECT_FALSE(reserve_core(core));
    first.reset();
    EXPECT_TRUE(reserve_core(core));
}

std::vector<std::string> inherited(const std::vector<std::string>& job, const std::vector<std::string>& agent) {
    return to_entries(inherited_environment(to_variables(job), to_variables(agent)));
}

TEST(Environment, DropsAnOuterLaunchersVariablesAndKeepsSettings) {
    EXPECT_EQ(inherited({"A=b=c", "PMI_FD=5", "PMIX_RANK=3", "PMIX_MCA_x=1", "OMPI_MCA_btl=tcp", "SLURM_STEP_ID=2",
                         "TMPDIR=/mine", "HOSTNAME=login"},
                        {"B=agent", "HOSTNAME=node", "TMPDIR=/other"}),
              (std::vector<std::string>{"A=b=c", "HOSTNAME=node", "OMPI_MCA_btl=tcp", "PMIX_MCA_x=1", "TMPDIR=/mine"}));
}

TEST(Environment, DescribesTheAgentsOwnAllocation) {
    EXPECT_EQ(inherited({"SLURM_JOB_ID=1", "SLURM_NTASKS=9", "SLURM_ARRAY_TASK_ID=4", "CUDA_VISIBLE_DEVICES=0"},
                        {"SLURM_JOB_ID=2", "SLURM_PROCID=0", "CUDA_VISIBLE_DEVICES=3"}),
              (std::vector<std::string>{"CUDA_VISIBLE_DEVICES=3", "SLURM_ARRAY_TASK_ID=4", "SLURM_JOB_ID=2"}));
}

TEST(SpawnKeys, SoftReadsAsTheStandardHasIt) {
    EXPECT_EQ(soft_sizes("2:10:2,7", 9), SizeSet::parse("2,4,6,7,8"));
    EXPECT_EQ(soft_sizes("0:4", 3), SizeSet::parse("1..3"));
    EXPECT_EQ(soft_sizes(" 9 : -5 : -4 ", 100), SizeSet::parse("1,5,9"));
    for (const char* bad : {"x", "1:", "1:5:0", "1:2:3:4", "5:1", "8"}) EXPECT_THROW(soft_sizes(bad, 7), Error) << bad;
}

TEST(SpawnKeys, ChildrenGetNothingOfTheParentsWorld) {
    const pmi::Spawn spawn{.programs = {{.command = {"sh"},
                                         .count = 2,
                                         .info = {{"wdir", "bin"}, {"ductile_submit_args", "-p 'a b'"}},
                                         .environment = {"OMPI_PARENT_PORT=new", "OMPI_MCA_orte_ess_num_procs=1",
                                                         "OMPI_MCA_btl_vader_backing_directory=/x"}}}};
    const SpawnRequested request =
        read_spawn_keys(spawn, {.directory = "/usr", .environment = {{"OMPI_PARENT_PORT", "old"}, {"A", "b"}}});
    const GroupSpec& group = request.programs.at(0).group;
    EXPECT_EQ(group.directory, "/usr/bin");
    EXPECT_EQ(to_entries(group.environment), (std::vector<std::string>{"A=b", "OMPI_PARENT_PORT=new"}));
    EXPECT_EQ(request.submit_arguments, (std::vector<std::string>{"-p", "a b"}));
}

}  // namespace
}  // namespace ductile::agent
