#include <gtest/gtest.h>

#include "core/coordinator.hpp"
#include "model/pool_state.hpp"
#include "protocol/command_messages.hpp"
#include "protocol/node_messages.hpp"
#include "protocol/process_messages.hpp"
#include "protocol/resize_messages.hpp"
#include "protocol/shell_messages.hpp"

namespace ductile::core {
namespace {

/// A job with one rank on each node of a pool but the last. The answers of its agents come merged.
class LargeJob {
public:
    explicit LargeJob(int nodes) {
        logic_.start({});
        for (int node = 0; node <= nodes; ++node) {
            logic_.receive(last_link_ + 1, AgentHello{.name = "node" + std::to_string(node + 1), .slots = 1}, {});
            logic_.receive(++last_link_, NodePrepared{}, {});
        }
        request(Submit{{.name = "large", .groups = {{.command = {"program"}, .sizes = SizeSet::exactly(nodes)}}}});
        answer(MemberReports{.job = 1, .running = members_of(job().seats), .reached = {{0, Milestone::entered_mpi}}});
    }

    const JobState& job() const { return logic_.state().jobs.at(1); }
    const Seats& trial() const { return begun_.transients; }

    /// Gives the bytes of all messages and events, each counted once.
    size_t resize(const std::string& sizes) {
        bytes_ = 0;
        request(Resize{.job = "large", .sizes = sizes});
        MemberReports prepared{.job = 1};
        for (const Seat& seat : seats_after(trial(), begun_.newcomers, {}))
            prepared.reached.push_back({seat.member, Milestone::ready});
        for (const Seat& seat : trial()) prepared.exited.push_back({seat.member});
        const auto round = link::Round::of_resize(begun_.round);
        for (const Packet& packet :
             std::vector<Packet>{prepared, Held{1, round}, Arrived{1, round, link::Arrival::node}, Vetted{1, round}})
            answer(packet);
        answer(MemberReports{.job = 1, .epoch = job().epoch + 1, .running = members_of(job().future_seats())});
        return bytes_;
    }

private:
    void request(const Packet& packet) { note(logic_.receive(++last_link_, packet, {})); }
    void answer(const Packet& packet) { note(logic_.receive_merged(logic_.state().staying, packet, {})); }

    void note(Actions actions) {
        std::ranges::move(logic_.tick({}), std::back_inserter(actions));
        for (const Action& action : actions) {
            bytes_ += action.packet.body().size();
            if (const auto begun = action.packet.as<ResizeBegun>()) begun_ = *begun;
        }
    }

    Coordinator logic_{PoolSettings()};
    LinkId last_link_ = first_connection;
    ResizeBegun begun_;
    size_t bytes_ = 0;
};

TEST(LargeJob, AResizeByOneNodeTakesHardlyMoreBytesThanInASmallOne) {
    LargeJob small(64);
    LargeJob large(1024);
    for (const auto& [change, size] : {std::pair{"+1", 1025}, {"-1", 1024}}) {
        EXPECT_LT(large.resize(change), small.resize(change) * 6 / 5) << change;
        EXPECT_EQ(large.job().size(), size);
    }
}

TEST(LargeJob, ANewNodeIsTriedWithOldOnesFromAllOverTheJob) {
    LargeJob large(71);
    large.resize("+1");
    EXPECT_EQ(node_set_of(large.trial()), (NodeSet{0, 10, 20, 30, 40, 50, 60, 70, 71}));
}

}  // namespace
}  // namespace ductile::core
