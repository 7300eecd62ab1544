#include <fmt/core.h>
#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "model/log_events.hpp"
#include "view/history.hpp"
#include "view/report.hpp"
#include "view/screen.hpp"

namespace ductile::view {
namespace {

using namespace std::chrono_literals;

constexpr double hour = 3600;

Seats seats(MemberId first, int count, const std::string& node) {
    Seats made;
    for (int i = 0; i < count; ++i) made.push_back({.member = first + i, .node = node});
    return made;
}

class ViewTest : public testing::Test {
public:
    ViewTest() {
        log(0, PoolStarted{.pool = "lab"});
        log(0, NodeJoined{"a", 8});
        log(0, NodeJoined{"b", 8});
    }

    void log(double time, const Packet& event) { history.apply(from_log_line(to_log_line(event, time))); }
    void start(double time, JobId job, const std::string& name, int size, int threads = 0) {
        log(time, JobSubmitted{.job = job,
                               .name = name,
                               .groups = {{.wanted = SizeSet::exactly(size), .allowed = SizeSet::any()}},
                               .shape = {.threads = threads}});
        log(time, JobStarted{job, seats(0, size, "a")});
    }
    const JobHistory& first() const { return history.jobs().at(1); }
    bool page_has(const std::string& text, std::optional<JobId> job = 1) const {
        return render_report(history, job, Presence::running).find(text) != std::string::npos;
    }
    std::string top(Window window = {}) const {
        std::string text;
        for (const Line& line : lay_out(overview(history, std::nullopt, Presence::running), window))
            text += line.text + '\n';
        return text;
    }

    History history;
};

TEST_F(ViewTest, CountsCoreHoursFromTheSlotsHeld) {
    start(1 * hour, 1, "heat", 2, 2);
    log(2 * hour, ResizeBegun{.job = 1, .newcomers = seats(2, 2, "b")});
    log(2.5 * hour, EpochStarted{.job = 1, .epoch = 1, .from = 2, .size = 4});
    log(3 * hour, ResizeBegun{.job = 1, .leavers = {0, 1, 2}});
    log(3 * hour, EpochStarted{.job = 1, .epoch = 2, .from = 4, .size = 1});
    for (const MemberId member : {0, 1, 2}) log(3 * hour, ProcessEnded{1, member});
    log(5 * hour, JobEnded{1});
    history.advance(9 * hour);

    EXPECT_NEAR(history.core_hours_used(first()), 4 + 8 + 2 * 2, 1e-9);
    EXPECT_NEAR(history.core_hours_at_peak(first()), 8 * 4, 1e-9);
    EXPECT_NEAR(first().slots_on.at("b").integral(history.span()), (4 + 2 * 2) * hour, 1e-6);
    EXPECT_TRUE(page_has("<b>50%</b>"));
    EXPECT_TRUE(page_has("that is <b>144</b> core-hours", std::nullopt));
}

TEST_F(ViewTest, AProcessAndItsSuccessorShareASlot) {
    start(0, 1, "heat", 2);
    const auto for_member = [](MemberId own, MemberId other, const char* node) {
        return Seat{.member = own, .node = node, .stands_for = other};
    };
    log(0, ResizeBegun{.job = 1,
                       .newcomers = {for_member(3, 1, "a"), for_member(4, 2, "b")},
                       .leavers = {0, 1},
                       .transients = {for_member(5, 0, "a"), for_member(6, 1, "a"), for_member(7, 2, "b")}});
    EXPECT_NE(top().find("3 of 16 slots in use"), std::string::npos) << top();
    EXPECT_NE(top().find("2/8   [##......]  up     heat:2"), std::string::npos) << top();
    for (const MemberId member : {0, 1, 6, 7}) log(hour, ProcessEnded{1, member});
    log(hour, EpochStarted{.job = 1, .epoch = 1, .from = 2, .size = 2});
    log(2 * hour, ProcessEnded{1, 5});
    log(3 * hour, JobEnded{1});
    EXPECT_NEAR(history.core_hours_used(first()), 3 + 3 + 2, 1e-9);
}

TEST_F(ViewTest, TopShowsAHaltAndTheReportKeepsTheSpeed) {
    start(0, 1, "heat", 2);
    log(1, SpeedMeasured{1, 2, 12.5});
    log(9, SpeedMeasured{1, 2, 0});
    EXPECT_NE(top().find("running  0 "), std::string::npos) << top();
    EXPECT_TRUE(page_has("2 ranks: 12.5 steps/s"));
    log(20, SpeedMeasured{1, 2, 12.5});
    EXPECT_NE(top().find("running  12.5 "), std::string::npos) << top();
}

TEST_F(ViewTest, ADroppedResizeCostsSlotsAndSetsNoPeak) {
    start(0, 1, "heat", 1);
    log(0, ResizeBegun{.job = 1, .newcomers = seats(1, 1, "b")});
    log(hour, ResizeDropped{1, 1, "too slow"});
    log(hour, ProcessEnded{1, 1});
    history.advance(2 * hour);
    EXPECT_NEAR(history.core_hours_used(first()), 3, 1e-9);
    EXPECT_EQ(first().peak_size, 1);
    EXPECT_TRUE(first().resizes.empty());
}

TEST_F(ViewTest, ARecoveryIsNoResizeAndHoldsNoSlotsWhileItWaits) {
    start(0, 1, "heat", 4);
    log(hour, NodeLeft{"a", "it fell silent"});
    log(hour, JobInterrupted{1, "node a was lost"});
    log(hour, JobRequeued{1, 1});
    EXPECT_NE(top().find("heat     recovers: node a was lost"), std::string::npos) << top();
    log(2 * hour, JobStarted{1, seats(4, 2, "b")});
    log(2 * hour, EpochStarted{.job = 1, .epoch = 1, .size = 2});
    log(2 * hour, JobRecovered{1, 1, 2, 7, 120, 1h, "node a was lost"});
    log(3 * hour, JobEnded{1});

    EXPECT_NEAR(history.core_hours_used(first()), 4 + 2, 1e-9);
    EXPECT_NEAR(history.core_hours_at_peak(first()), 4 * 3, 1e-9);
    EXPECT_TRUE(first().resizes.empty());
    EXPECT_TRUE(page_has("node a was lost<td>snapshot 7<td>120<td>60 min"));
    EXPECT_TRUE(page_has("heat was relaunched with 2 ranks"));
}

TEST_F(ViewTest, ALogThatHasDroppedItsStartSaysSo) {
    start(0, 1, "heat", 2);
    const PoolContinued head{.events = 5, .state = history.pool()};
    history = History();
    log(hour, head);
    start(hour, 2, "post", 1);
    log(2 * hour, ProcessEnded{1, 0});
    history.advance(3 * hour);

    EXPECT_NEAR(history.core_hours_used(first()), 2 + 1, 1e-9);
    EXPECT_NEAR(history.nodes().at("b").integral(history.span()), 8 * 2 * hour, 1e-6);
    EXPECT_TRUE(page_has("The log has dropped"));
    EXPECT_FALSE(page_has("The log has dropped", 2));
    EXPECT_NE(top().find(">2 h  >3\n"), std::string::npos) << top();
}

TEST_F(ViewTest, AClockThatIsSetBackTakesNothingAway) {
    start(hour, 1, "heat", 2);
    history.advance(2 * hour);
    log(0, JobEnded{1});
    EXPECT_NEAR(history.core_hours_used(first()), 2, 1e-9);
}

TEST_F(ViewTest, APageOfNoTimeHasNoBrokenNumbers) {
    EXPECT_FALSE(page_has("nan", std::nullopt));
    log(0, JobSubmitted{.job = 1, .name = "heat"});
    log(0, SpeedMeasured{1, 0, 0});
    EXPECT_FALSE(page_has("nan"));
    EXPECT_FALSE(page_has("inf"));
}

TEST_F(ViewTest, APageStaysSmallHoweverLongTheLog) {
    std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same log each time
    const auto node = [&random] { return fmt::format("n{}", random() % 100); };
    for (int i = 0; i < 100; ++i) log(0, NodeJoined{fmt::format("n{}", i), 1});
    const std::string text(5000, '<');
    double time = 0;
    for (JobId job = 1; job <= 120; ++job) start(time, job, fmt::format("job{}", job), 1);
    for (int round = 1; round <= 100; ++round) {
        for (JobId job = 1; job <= 10; ++job) {
            log(++time, ResizeBegun{.job = job,
                                    .reason = round > 50 ? text : "",
                                    .newcomers = seats(round, 1, node()),
                                    .leavers = {round - 1}});
            log(time, EpochStarted{.job = job, .epoch = round, .from = 1, .size = 1});
            log(time, ProcessEnded{job, round - 1});
        }
    }
    const std::string page = render_report(history, std::nullopt, Presence::running);
    EXPECT_LT(page.size(), 2'000'000U);
    EXPECT_NE(page.find("The last 50 of 100."), std::string::npos);
    EXPECT_NE(page.find("The 100 of 120 that used most."), std::string::npos);
}

TEST_F(ViewTest, TopListsWhatIsPending) {
    start(0, 1, "heat", 2);
    log(1, SizesWanted{1, {SizeSet::exactly(32)}});
    log(1, OfferMade{1, 1, "heat", 6});
    log(1, HelperSubmitted{"ticket", "4711", 16});
    log(1, HelperWaiting{"ticket", "Resources"});
    log(1, NodeDraining{"a"});
    EXPECT_NE(top().find("PENDING\n"
                         "heat         has 2 and waits for 32\n"
                         "heat         is offered 6 slots\n"
                         "a            is being emptied; 2 slots to go\n"
                         "helper 4711  queues for 16 slots: Resources\n\n"),
              std::string::npos)
        << top();
}

TEST_F(ViewTest, TopFitsAnyWindow) {
    for (JobId job = 1; job <= 20; ++job) start(0, job, "wärme" + std::string(job * 3, 'x'), 1);
    for (const size_t columns : {1, 5, 20, 40, 80}) {
        for (const size_t height : {1, 3, 8, 24}) {
            const std::vector<Line> lines =
                lay_out(overview(history, std::nullopt, Presence::running), {columns, height});
            EXPECT_LE(lines.size(), height);
            for (const Line& line : lines) EXPECT_LE(count_characters(line.text), columns);
        }
    }
    for (const char* part : {"JOB", "SIZE", "NODE", "RECENT", " more\n"}) {
        EXPECT_NE(top({40, 24}).find(part), std::string::npos) << top({40, 24});
    }
}

TEST(Series, ColumnsKeepTheArea) {
    Series series;
    for (int i = 0; i < 1000; ++i) series.set(i, i % 2 * 6);
    std::vector<double> columns(7);
    series.add_means({0, 1000}, columns);
    EXPECT_NEAR(std::accumulate(columns.begin(), columns.end(), 0.), 3 * 7, 1e-9);
}

TEST(Wording, TextCannotSteerATerminal) {
    EXPECT_EQ(printable("a\033[2J\r\n\x7f\xc2\x9b\xe2\x80\xae ü→"), "a?[2J? ??? ü→");
    EXPECT_EQ(shortened("üüüü", 3), "üü~");
}

}  // namespace
}  // namespace ductile::view
