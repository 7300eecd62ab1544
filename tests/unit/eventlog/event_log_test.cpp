#include "eventlog/event_log.hpp"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.hpp"
#include "model/pool_state.hpp"

namespace ductile {
namespace {

std::vector<LoggedEvent> read_all(const std::string& path) {
    std::vector<LoggedEvent> events;
    EventLogReader log(path);
    while (auto event = log.next()) events.push_back(std::move(*event));
    return events;
}

/// Never edit this file: it stands for the logs that users have kept.
std::vector<LoggedEvent> format_1() { return read_all(DUCTILE_TESTS_DIR "/fixtures/event-log-format-1.jsonl"); }

class EventLog : public testing::Test {
public:
    void TearDown() override { ::unlink(path.c_str()); }
    void add(const std::string& text) const { std::ofstream(path, std::ios::app) << text; }
    std::string failure() const {
        try {
            read_all(path);
        } catch (const Error& error) {
            return error.what();
        }
        return "none";
    }

    std::string path = testing::TempDir() + "ductile-event-log-" + std::to_string(::getpid());
};

TEST(EventLogFormat1, StillOpens) {
    PoolState pool;
    std::optional<EpochStarted> epoch;
    for (const LoggedEvent& event : format_1()) {
        pool.apply(event.packet);
        if (event.packet.is<EpochStarted>()) epoch = event.packet.as<EpochStarted>();
    }
    EXPECT_EQ(pool.name, "lab");
    EXPECT_TRUE(pool.stopped);
    EXPECT_EQ(pool.nodes.size(), 1U);
    const JobState& job = pool.jobs.at(1);
    EXPECT_EQ(job.size(), 3);
    EXPECT_EQ(job.seats.back().node, "node2");
    EXPECT_EQ(job.groups.at(0).wanted.to_string(), "2..4");
    EXPECT_EQ(job.steps_per_second.at(2), 120.5);
    EXPECT_EQ(job.status, 3);
    ASSERT_TRUE(epoch);
    EXPECT_EQ(epoch->phases.renew, Duration(41'000));
    EXPECT_EQ(epoch->phases.pause(), epoch->pause);
}

TEST(EventLogFormat1, KeepsEveryNameAndValue) {
    for (const LoggedEvent& event : format_1()) {
        // Later releases may add fields, at any depth.
        auto written = nlohmann::json::parse(to_log_line(event.packet, event.time)).flatten();
        const auto stored = nlohmann::json::parse(event.line).flatten();
        for (const auto& field : stored.items()) EXPECT_EQ(written[field.key()], field.value()) << field.key();
    }
}

TEST_F(EventLog, ReadsBackWhatWasWrittenInAPrivateFile) {
    const Packet odd = JobEnded{.job = 7, .status = -1, .cause = "a \"b\"\n\\ \xc3\xa9"};
    const Packet large = ResizeCommitted{.job = 7, .call = UINT64_MAX};
    const Packet sizes = SizesWanted{.sizes = {SizeSet(), SizeSet::parse("1..9/2"), SizeSet::any()}};
    const double before = wall_clock_now();
    EventLogWriter log(path);
    for (const Packet& event : {odd, large, sizes}) log.append(event);
    log.flush();

    const auto events = read_all(path);
    ASSERT_EQ(events.size(), 3U);
    EXPECT_EQ(events[0].packet.body(), odd.body());
    EXPECT_EQ(events[1].packet.body(), large.body());
    EXPECT_EQ(events[2].packet.body(), sizes.body());
    EXPECT_EQ(events[0].job, 7);
    EXPECT_NEAR(events[0].time, before, 600);
    struct stat file {};
    ASSERT_EQ(::stat(path.c_str(), &file), 0);
    EXPECT_EQ(file.st_mode & 0077U, 0U);
}

TEST_F(EventLog, ReplacesBytesThatAreNotText) {
    EventLogWriter log(path);
    log.append(JobEnded{.cause = "a\xff"});
    log.flush();
    EXPECT_EQ(read_all(path).at(0).packet.as<JobEnded>().value().cause, "a\xef\xbf\xbd");
}

TEST_F(EventLog, WaitsForTheRestOfATornLine) {
    add("{\"event\":\"pool_started\"}\n{\"event\":\"node_le");
    EventLogReader log(path);
    EXPECT_TRUE(log.next());
    EXPECT_FALSE(log.next());
    add("ft\",\"node\":\"" + std::string(200'000, 'n') + "\"}\n");
    EXPECT_EQ(log.next().value().packet.as<NodeLeft>().value().node.size(), 200'000U);
    EXPECT_FALSE(log.next());
}

TEST_F(EventLog, DoesNotJoinATornLineToTheOneThatReplacedIt) {
    const std::string whole = "{\"event\":\"pool_started\"}\n";
    add(whole + R"({"event":"node_left","node":"old)");
    EventLogReader log(path);
    EXPECT_TRUE(log.next());
    ASSERT_EQ(::truncate(path.c_str(), std::ssize(whole)), 0);
    add("{\"event\":\"node_left\",\"node\":\"newer\"}\n");
    EXPECT_EQ(log.next().value().packet.as<NodeLeft>().value().node, "newer");
}

TEST_F(EventLog, ToleratesWhatOtherReleasesWrite) {
    add("{\"event\":\"comet_seen\",\"job\":4,\"tail\":[1]}\r\n\n{\"event\":\"node_joined\",\"node\":\"a\",\"fans\":2}"
        "\n");
    const auto events = read_all(path);
    ASSERT_EQ(events.size(), 2U);
    EXPECT_EQ(events[0].packet.kind(), "comet_seen");
    EXPECT_EQ(describe_fields(events[0]), "job=4 tail=[1]");
    EXPECT_EQ(events[1].packet.body(), Packet(NodeJoined{.node = "a"}).body());
}

TEST_F(EventLog, RefusesANewerFormat) {
    add("{\"event\":\"pool_started\",\"format\":99,\"pool\":{\"changed\":true}}\n");
    EXPECT_NE(failure().find("line 1: it has format 99"), std::string::npos) << failure();
}

TEST_F(EventLog, NamesADamagedLine) {
    const std::set<std::string> lines{"nonsense",
                                      "[]",
                                      R"({"event":3})",
                                      R"({"event":"job_ended","status":"x"})",
                                      R"({"event":"job_ended","status":99999999999})",
                                      R"({"event":"slots_reclaimed","within":1e300})",
                                      R"({"event":"sizes_wanted","sizes":["x"]})",
                                      std::string(100'000, '[')};
    for (const std::string& line : lines) {
        ::unlink(path.c_str());
        add("{\"event\":\"pool_started\"}\n" + line + "\n");
        EXPECT_NE(failure().find(path + ", line 2: "), std::string::npos) << line.substr(0, 60);
    }
}

}  // namespace
}  // namespace ductile
