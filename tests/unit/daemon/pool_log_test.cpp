#include "daemon/pool_log.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <numeric>

#include "model/log_events.hpp"

namespace ductile::daemon {
namespace {

class PoolLogTest : public testing::Test {
public:
    void SetUp() override { record(PoolStarted{.pool = "lab"}); }
    void TearDown() override {
        for (const std::string& file : {path, earlier_log_path(path)}) ::unlink(file.c_str());
    }

    void record(const Packet& event) {
        state.apply(event);
        log->write(log->count(), event);
        log->tend(state, {});
    }

    void run_job(JobId job) {
        record(JobSubmitted{.job = job, .name = "job"});
        record(JobEnded{.job = job});
    }

    /// Whether a reader that begins now comes to the live state.
    bool is_fold() const {
        PoolState folded;
        EventLogReader reader(path);
        while (const auto event = reader.next()) folded.apply(event->packet);
        return Packet(folded).body() == Packet(state).body();
    }

    static constexpr int64_t limit = 2000;
    std::string path = testing::TempDir() + "ductile-pool-log-" + std::to_string(::getpid());
    std::optional<PoolLog> log{std::in_place, path, limit};
    PoolState state;
};

TEST_F(PoolLogTest, AFollowerSeesEachEventOnceAndANewcomerTheSameState) {
    EventLogReader follower(path);
    std::vector<JobId> ended;
    record(NodeJoined{.node = "a", .slots = 2});
    record(JobSubmitted{.job = 1, .name = "long"});
    record(JobStarted{.job = 1, .seats = {{.member = 0, .node = "a"}}});
    for (JobId job = 2; job < 130; ++job) {
        run_job(job);
        while (const auto event = follower.next()) {
            EXPECT_FALSE(event->packet.is<PoolContinued>());
            if (event->packet.is<JobEnded>()) ended.push_back(event->job.value_or(0));
        }
    }
    std::vector<JobId> all(128);
    std::iota(all.begin(), all.end(), 2);
    EXPECT_EQ(ended, all);
    EXPECT_TRUE(is_fold());
    EXPECT_TRUE(EventLogReader(path).next().value().packet.is<PoolContinued>());
    EXPECT_EQ(state.jobs.size(), 102);
    EXPECT_EQ(state.jobs.at(1).phase, JobPhase::running);
}

TEST_F(PoolLogTest, ALargeStateIsWrittenAgainOnlyAfterAsManyBytesOfEvents) {
    constexpr int ranks = 2000;
    JobStarted started{.job = 1};
    for (MemberId member = 0; member < ranks; ++member) started.seats.push_back({.member = member, .node = "a"});
    record(NodeJoined{.node = "a", .slots = ranks});
    record(started);
    for (MemberId member = 0; member < ranks; ++member) record(ProcessStarted{1, member, 1000 + member});
    EXPECT_EQ(EventLogReader(path).next().value().packet.kind(), PoolStarted::record_name);
    EXPECT_TRUE(is_fold());
}

TEST_F(PoolLogTest, AFollowerThatFallsBehindIsGivenTheState) {
    EventLogReader follower(path);
    for (JobId job = 1; job < 30; ++job) run_job(job);
    PoolState folded;
    while (const auto event = follower.next()) folded.apply(event->packet);
    EXPECT_EQ(Packet(folded).body(), Packet(state).body());
}

TEST_F(PoolLogTest, ASuccessorWritesOverATornLineAndDoublesNothing) {
    for (JobId job = 1; job < 20; ++job) run_job(job);
    record(NodeRefused{"a", "whole"});
    const int64_t count = log->count();
    std::ofstream(path, std::ios::app) << R"({"time":1,"event":"node_ref)";
    EventLogReader follower(path);
    while (follower.next()) {
    }
    log.emplace(path, limit);
    EXPECT_EQ(log->count(), count);
    log->write(count - 1, NodeRefused{"a", "whole"});
    log->write(count, NodeRefused{"a", "torn"});
    log->tend(state, {});
    EXPECT_EQ(follower.next().value().packet.as<NodeRefused>().value().cause, "torn");
    EXPECT_FALSE(follower.next());
}

TEST_F(PoolLogTest, ALogThatIsDamagedOrGoneGoesOnFromTheState) {
    run_job(1);
    const int64_t count = log->count();
    for (const char* content : {"garbage\n", ""}) {
        std::ofstream(path) << content;
        log.emplace(path, limit);
        log->expect(count);
        log->tend(state, {});
        EXPECT_TRUE(is_fold());
    }
}

}  // namespace
}  // namespace ductile::daemon
