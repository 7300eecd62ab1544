#include <gtest/gtest.h>

#include <deque>
#include <numeric>

#include "agent/mpi/address_books.hpp"

namespace ductile::agent {
namespace {

using namespace std::chrono_literals;

/// The agents of a world, and a coordinator for their fences. A node's id is 100 more than its number.
struct Addresses : testing::Test {
    static constexpr int count = 12;

    Addresses() {
        std::vector<NodeId> ids(count);
        std::iota(ids.begin(), ids.end(), 100);
        for (const NodeId id : ids) {
            const auto tell = [this](NodeId peer, const Packet& packet) {
                ++told[packet.kind()];
                if (!loses(packet)) under_way.emplace_back(peer, packet);
            };
            const auto send = [this, id](const FenceData& part) { sent.emplace_back(id, part); };
            shelves.emplace_back(AddressBook::Surroundings{loop, 1, id, 2, 40ms, tell, send, 1ms});
            books.push_back(shelves.back().open("world", ids, [this](int node, const std::string& cause) {
                failures += std::to_string(node) + ": " + cause;
            }));
        }
        pass_fence("a");
    }

    void pass_fence(const std::string& text) {
        for (int node = 0; node < count; ++node) books[node]->leave(text + std::to_string(node));
        for (const auto& book : books) book->pass_fence();
    }

    void deliver() {
        while (!under_way.empty() || (has_coordinator && !sent.empty())) {
            for (const auto& [peer, packet] : std::exchange(under_way, {}))
                EXPECT_TRUE(shelves[peer - 100].handle(packet));
            if (!has_coordinator) continue;
            for (const auto& [id, part] : std::exchange(sent, {})) join(id, part);
        }
    }

    void join(NodeId id, FenceData part) {
        auto& [parties, data] = fences[part.tag];
        parties.push_back(id);
        part.data = data += part.data;
        if (std::ssize(parties) < part.parties) return;
        for (const NodeId party : parties) under_way.emplace_back(party, part);
    }

    void fetch(int asker, int node) {
        books[asker]->fetch(node, [this](const std::string& left) { fetched.push_back(left); });
    }

    bool run_until(const std::function<bool()>& done) {
        return loop.run_until([&] { return deliver(), done(); }, 60s);
    }

    io::EventLoop loop;
    std::deque<AddressBooks> shelves;
    std::vector<std::shared_ptr<AddressBook>> books;
    std::function<bool(const Packet&)> loses = [](const Packet& /*packet*/) { return false; };
    bool has_coordinator = true;
    std::vector<std::pair<NodeId, Packet>> under_way;
    std::vector<std::pair<NodeId, FenceData>> sent;
    std::map<std::string, std::pair<std::vector<NodeId>, std::string>> fences;
    std::map<std::string, int> told;
    std::vector<std::string> fetched;
    std::string failures;
};

using Texts = std::vector<std::string>;

TEST_F(Addresses, AreAskedForOnceAfterEachFence) {
    fetch(0, 5);
    fetch(0, 5);
    deliver();
    fetch(0, 5);
    EXPECT_EQ(told["addresses_wanted"], 1);
    pass_fence("b");
    fetch(0, 5);
    deliver();
    EXPECT_EQ(fetched, (Texts{"a5", "a5", "a5", "a5b5"}));
    EXPECT_TRUE(fences.empty());
}

TEST_F(Addresses, FromBeforeTheLastFenceAnswerNothing) {
    pass_fence("b");
    fetch(0, 5);
    shelves[0].handle(AddressesGiven{1, "world", {105, 1, "a5"}});
    deliver();
    EXPECT_EQ(fetched, Texts{"a5b5"});
}

TEST_F(Addresses, DoNotWaitForAFenceThatIsUnderWay) {
    books[0]->leave("b0");
    fetch(0, 5);
    deliver();
    EXPECT_EQ(fetched, Texts{"a5"});
}

TEST_F(Addresses, OfAllCostEachNodeAFewQuestionsAndOneFence) {
    for (int distance = 1; distance < count; ++distance) {
        for (int node = 0; node < count; ++node) fetch(node, (node + distance) % count);
        deliver();
        ASSERT_EQ(std::ssize(fetched), distance * count);
    }
    EXPECT_EQ(fetched.back(), "a10");
    EXPECT_EQ(told["addresses_wanted"], 4 * count);
    EXPECT_EQ(told["addresses_collected"], 2 * (count - 1));
    EXPECT_EQ(fences.size(), 1U);
}

TEST_F(Addresses, ArriveThoughMessagesAreLost) {
    loses = [this](const Packet& packet) { return told[packet.kind()] % 2 == 1 && told[packet.kind()] < 12; };
    // Nobody gives up meanwhile.
    has_coordinator = false;
    for (int node = 0; node < count - 1; ++node) fetch(count - 1, node);
    EXPECT_TRUE(run_until([&] { return std::ssize(fetched) == count - 1; }));
    has_coordinator = true;
    EXPECT_TRUE(run_until([&] { return std::ssize(fences["world addresses 1"].first) == count; }));
}

TEST_F(Addresses, OfASilentNodeAreGivenUpOnlyWhileTheCoordinatorAnswers) {
    loses = [](const Packet& /*packet*/) { return true; };
    has_coordinator = false;
    fetch(0, 5);
    EXPECT_TRUE(run_until([&] { return told["addresses_wanted"] > 20; }));
    EXPECT_EQ(failures, "");
    EXPECT_EQ(sent.size(), 1U);
    has_coordinator = true;
    EXPECT_TRUE(run_until([&] { return !failures.empty(); }));
    EXPECT_TRUE(failures.starts_with("5: its agent has not answered for 40")) << failures;
    EXPECT_EQ(fetched, Texts());
}

TEST_F(Addresses, OutlastTheirWorldUntilTheNext) {
    books[5]->close();
    fetch(0, 5);
    deliver();
    EXPECT_EQ(fetched, Texts{"a5"});
    shelves[5].open("next", {105}, [](int /*node*/, const std::string& /*cause*/) {});
    fetch(1, 5);
    deliver();
    EXPECT_EQ(failures, "5: its agent has forgotten that MPI world");
}

TEST_F(Addresses, AreNotPassedToAWorldThatHasEnded) {
    fetch(0, 5);
    books[0]->close();
    deliver();
    EXPECT_EQ(fetched, Texts());
}

}  // namespace
}  // namespace ductile::agent
