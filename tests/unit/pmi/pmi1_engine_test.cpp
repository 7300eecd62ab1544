#include "pmi/pmi1_engine.hpp"

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <random>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "pmi/peer_user.hpp"
#include "pmi/pmix_repairs.hpp"

namespace ductile::pmi {
namespace {

/// One letter for each rank's node.
Layout layout_of(std::string_view nodes, const std::string& here) {
    std::vector<Layout::Rank> ranks;
    for (const char node : nodes) ranks.push_back({.node = {node}, .app = ranks.empty() ? 0 : 1});
    return {"world", ranks, here};
}

struct Server final : Host, Directory, Outside {
    Server(std::string_view nodes, const std::string& here) : layout(layout_of(nodes, here)) {}

    void rank_logged(const std::string& /*text*/) override {}
    void rank_began(int rank, Protocol /*protocol*/) override { log += "began " + std::to_string(rank) + ';'; }
    void rank_finalized(int rank) override { log += "finalized " + std::to_string(rank) + ';'; }
    void rank_aborted(int /*rank*/, int code) override { log += "aborted with " + std::to_string(code) + ';'; }
    void rank_asked_unknown(int /*rank*/, const std::string& request) override { log += "unknown " + request + ';'; }
    void exchange(const std::string& tag, int parties, std::string part, OnExchanged done) override {
        fence = {tag, parties, std::move(part), std::move(done)};
    }

    Directory* directory() override { return has_directory ? this : nullptr; }
    void leave(const std::string& more) override { left += more; }
    void pass_fence() override { ++passed_fences; }
    void fetch(int node, OnFetched done) override { fetches.emplace_back(node, std::move(done)); }

    Outside& outside() override { return *this; }
    void spawn(const Spawn& asked, Done done) override {
        spawned = asked;
        pending = std::move(done);
    }
    void publish(const std::string& name, const std::string& port, Done done) override {
        done({.succeeded = names.emplace(name, port).second});
    }
    void unpublish(const std::string& name, Done done) override { done({.succeeded = names.erase(name) > 0}); }
    void look_up(const std::string& name, Done done) override {
        done(names.contains(name) ? Answer{true, names[name]} : Answer());
    }
    void leave_parent() override { log += "left;"; }
    void trade(const std::string& /*given*/, const std::string& /*value*/, const std::string& /*wanted*/,
               Duration /*patience*/, Done /*done*/) override {}
    void meet(const std::vector<Participant>& /*participants*/, bool /*disconnects*/, const std::string& /*data*/,
              Done /*done*/) override {}

    std::string ask(int rank, const std::string& line) {
        engine.receive(rank, line + '\n');
        return heard(rank);
    }
    std::string heard(int rank) { return std::exchange(replies[rank], {}); }
    void initialize() {
        for (const int rank : layout.local_ranks()) ask(rank, "cmd=init pmi_version=1 pmi_subversion=1");
    }

    Layout layout;
    std::string log;
    bool has_directory = false;
    std::string left;
    int passed_fences = 0;
    std::vector<std::pair<int, OnFetched>> fetches;
    Spawn spawned;
    Done pending;
    std::map<std::string, std::string> names;
    std::map<int, std::string> replies;
    struct {
        std::string tag;
        int parties = 0;
        std::string part;
        OnExchanged done;
    } fence;
    Pmi1Engine engine{layout, *this, [this](int rank, const std::string& line) { replies[rank] += line; }};
};

TEST(Pmi1Engine, DescribesTheWorld) {
    Server server("aa", "a");
    EXPECT_EQ(server.ask(1, "cmd=init pmi_version=1 pmi_subversion=1"),
              "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n");
    EXPECT_EQ(server.ask(1, "cmd=get_maxes"), "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024\n");
    EXPECT_EQ(server.ask(1, "cmd=get_appnum"), "cmd=appnum rc=0 appnum=1\n");
    EXPECT_EQ(server.ask(1, "cmd=get_universe_size"), "cmd=universe_size rc=0 size=2\n");
    EXPECT_EQ(server.ask(1, "cmd=get_my_kvsname"), "cmd=my_kvsname rc=0 kvsname=world\n");
    EXPECT_EQ(server.ask(1, "cmd=get kvsname=world key=PMI_process_mapping"),
              "cmd=get_result rc=0 msg=success value=(vector,(0,1,2))\n");
    EXPECT_EQ(server.ask(1, "cmd=finalize"), "cmd=finalize_ack\n");
    EXPECT_EQ(server.ask(0, "cmd=abort exitcode=-3 error_msg=why"), "");
    EXPECT_EQ(server.log, "began 1;finalized 1;aborted with -3;");
}

TEST(PmixRepairs, GroupsNeedARelease) {
    EXPECT_TRUE(omits_group_members("OpenPMIx 4.2.3"));
    EXPECT_FALSE(omits_group_members("OpenPMIx 4.2.4"));
}

TEST(PmixRepairs, SendIsReplacedOnlyBeforeTheReleasesThatAreRight) {
    for (const char* old : {"OpenPMIx 4.2.2rc2 (PMIx Standard: 4.2, Stable ABI: 0.0)", "OpenPMIx 5.0.7", "unknown"})
        EXPECT_TRUE(frees_lost_client_twice(old)) << old;
    for (const char* right : {"OpenPMIx 5.0.8 (PMIx Standard: 5.1)", "OpenPMIx 5.0.11", "OpenPMIx 6.0.0rc1"})
        EXPECT_FALSE(frees_lost_client_twice(right)) << right;
}

TEST(Pmi1Engine, RefusesVersionTwo) {
    Server server("a", "a");
    EXPECT_TRUE(server.ask(0, "cmd=init pmi_version=2 pmi_subversion=0").ends_with("rc=-1\n"));
    EXPECT_EQ(server.log, "");
}

TEST(Pmi1Engine, KeepsABarrierOnOneNodeLocal) {
    Server server("aa", "a");
    server.initialize();
    EXPECT_EQ(server.ask(0, "cmd=barrier_in"), "");
    EXPECT_EQ(server.ask(1, "cmd=barrier_in"), "cmd=barrier_out\n");
    EXPECT_EQ(server.heard(0), "cmd=barrier_out\n");
    EXPECT_EQ(server.fence.parties, 0);
}

TEST(Pmi1Engine, CarriesPutsAcrossNodesOnce) {
    Server a("ab", "a");
    Server b("ab", "b");
    a.initialize();
    b.initialize();
    a.ask(0, "cmd=put kvsname=world key=card value=x key=y z");
    EXPECT_EQ(b.ask(1, "cmd=get kvsname=world key=card"), "cmd=get_result rc=-1 msg=key_not_found value=unknown\n");
    EXPECT_EQ(a.ask(0, "cmd=barrier_in") + b.ask(1, "cmd=barrier_in"), "");
    ASSERT_EQ(a.fence.tag, b.fence.tag);
    EXPECT_EQ(a.fence.parties, 2);
    for (Server* server : {&a, &b}) server->fence.done(b.fence.part + a.fence.part);
    EXPECT_EQ(b.heard(1), "cmd=barrier_out\n");
    EXPECT_EQ(b.ask(1, "cmd=get kvsname=world key=card"), "cmd=get_result rc=0 msg=success value=x key=y z\n");
    a.ask(0, "cmd=barrier_in");
    EXPECT_NE(a.fence.tag, b.fence.tag);
    EXPECT_EQ(a.fence.part, "");
}

/// Three nodes of one rank each, with a directory.
struct LargeWorld : testing::Test {
    LargeWorld() {
        for (Server* server : all) {
            server->has_directory = true;
            server->initialize();
        }
    }

    void put(int rank, const std::string& key, const std::string& value) {
        all.at(rank)->ask(rank, "cmd=put kvsname=world key=" + key + " value=" + value);
    }

    /// Gives what it has carried.
    std::string pass_barrier() {
        std::string parts;
        for (int rank = 0; rank < 3; ++rank) {
            all.at(rank)->ask(rank, "cmd=barrier_in");
            parts += all.at(rank)->fence.part;
        }
        for (int rank = 0; rank < 3; ++rank) {
            all.at(rank)->fence.done(parts);
            EXPECT_EQ(all.at(rank)->heard(rank), "cmd=barrier_out\n");
        }
        return parts;
    }

    /// The value, after the number of the node that was asked for it.
    std::string get(int rank, const std::string& key) {
        Server& server = *all.at(rank);
        std::string answer = server.ask(rank, "cmd=get kvsname=world key=" + key);
        std::string source;
        for (const auto& [node, done] : std::exchange(server.fetches, {})) {
            source += std::to_string(node) + ": ";
            done(all.at(node)->left);
        }
        answer += server.heard(rank);
        return source + answer.substr(answer.find("value=") + 6);
    }

    Server a{"abc", "a"};
    Server b{"abc", "b"};
    Server c{"abc", "c"};
    std::array<Server*, 3> all{&a, &b, &c};
};

TEST_F(LargeWorld, LeavesAKeyWithTheRankThatItNames) {
    put(1, "P1-businesscard", "one two");
    put(1, "card-1", "");
    put(2, "P2-businesscard", "three");
    EXPECT_EQ(pass_barrier(), "");
    EXPECT_EQ(a.passed_fences, 1);
    EXPECT_EQ(get(0, "P1-businesscard"), "1: one two\n");
    EXPECT_EQ(get(2, "card-1"), "1: \n");
    EXPECT_EQ(get(1, "P2-businesscard"), "2: three\n");
    EXPECT_EQ(get(2, "P2-businesscard"), "three\n");
}

TEST_F(LargeWorld, SendsOtherKeysToAll) {
    const std::map<std::string, int> putters{{"plain", 1}, {"for-2", 1}, {"card-0", 0}, {"-allgather-shm-1-1", 1}};
    for (const auto& [key, rank] : putters) put(rank, key, "of " + key);
    pass_barrier();
    for (const auto& [key, rank] : putters) EXPECT_EQ(get(2, key), "of " + key + '\n');
    EXPECT_EQ(a.left + b.left + c.left, "");
}

TEST_F(LargeWorld, DoesNotFindWhatNobodyHasShared) {
    put(1, "long-card-1", "x card-1 y");
    pass_barrier();
    put(1, "card-1", "too late");
    EXPECT_EQ(get(0, "card-1"), "1: unknown\n");
    EXPECT_EQ(get(2, "card-2"), "unknown\n");
    EXPECT_EQ(get(2, "card-3"), "unknown\n");
    pass_barrier();
    EXPECT_EQ(get(0, "card-1"), "1: too late\n");
}

TEST_F(LargeWorld, ShowsTheLastValueOfAKey) {
    put(1, "card-1", "old");
    put(0, "card-2", "old");
    pass_barrier();
    put(1, "card-1", "new");
    put(2, "card-2", "new");
    pass_barrier();
    EXPECT_EQ(get(0, "card-1") + get(1, "card-2"), "new\nnew\n");
}

TEST(Pmi1Values, TakesTheLastNumberOfAKeyForARank) {
    EXPECT_EQ(keeper_of("-bcast-1-64", 100), 64);
    EXPECT_EQ(keeper_of("7", 100), 7);
    for (const char* key : {"", "card", "card-100", "card-99999999999999999999", "hostname[5]", "bc-5"})
        EXPECT_EQ(keeper_of(key, 100), std::nullopt) << key;
}

const std::string one_program = "mcmd=spawn\nnprocs=1\nexecname=c\ntotspawns=1\nspawnssofar=1\nargcnt=0\nendcmd";

TEST(Pmi1Engine, PassesOnASpawnOfSeveralPrograms) {
    Server server("aa", "a");
    server.initialize();
    server.ask(1,
               "mcmd=spawn\nnprocs=3\nexecname=a b\ntotspawns=2\nspawnssofar=1\nargcnt=2\narg1= x=y \narg2=\n"
               "preput_num=1\npreput_key_0=PORT\npreput_val_0=p\ninfo_num=1\ninfo_key_0=soft\ninfo_val_0=1:3\nendcmd");
    EXPECT_FALSE(server.pending);
    server.ask(1, "mcmd=spawn\nnprocs=1\nexecname=c\ntotspawns=2\nspawnssofar=2\nargcnt=0\nendcmd");
    ASSERT_EQ(server.spawned.programs.size(), 2U);
    EXPECT_EQ(server.spawned.programs[0].command, (std::vector<std::string>{"a b", " x=y ", ""}));
    EXPECT_EQ(server.spawned.programs[0].info.at("soft"), "1:3");
    EXPECT_EQ(server.spawned.values.at("PORT"), "p");
    EXPECT_EQ(server.spawned.group, 1);
    server.pending({.succeeded = true, .started = {2, 1}});
    EXPECT_EQ(server.heard(1), "cmd=spawn_result rc=0 errcodes=0,0,42,0\n");

    server.ask(0, one_program);
    server.pending({});
    EXPECT_TRUE(server.heard(0).starts_with("cmd=spawn_result rc=-1"));
    EXPECT_THROW(server.ask(0, "mcmd=spawn\nnprocs=1\nendcmd"), Error);
}

TEST(Pmi1Engine, DropsAnAnswerThatComesAfterItsEnd) {
    Server server("a", "a");
    int replies = 0;
    Pmi1Engine(server.layout, server, [&](int /*rank*/, const std::string& /*line*/) {
        ++replies;
    }).receive(0, one_program + '\n');
    server.pending({});
    EXPECT_EQ(replies, 0);
}

TEST(Pmi1Engine, ServesNames) {
    Server server("a", "a");
    server.initialize();
    EXPECT_EQ(server.ask(0, "cmd=publish_name service=my name port=p#1"), "cmd=publish_result rc=0\n");
    EXPECT_EQ(server.ask(0, "cmd=lookup_name service=my name"), "cmd=lookup_result port=p#1 rc=0\n");
    EXPECT_EQ(server.ask(0, "cmd=unpublish_name service=my name"), "cmd=unpublish_result rc=0\n");
    EXPECT_EQ(server.ask(0, "cmd=lookup_name service=my name"), "cmd=lookup_result rc=-1 msg=refused\n");
}

TEST(Pmi1Engine, KnowsOnlyMpichsOwnFilesAndValuesThatFit) {
    Server server("a", "a");
    server.initialize();
    const std::string prefix = "2F6465762F73686D2F6D706963685F";  // /dev/shm/mpich_
    for (const char* rest : {"7800", "2F7800"}) server.ask(0, "cmd=put kvsname=world key=k value=" + prefix + rest);
    EXPECT_EQ(server.engine.shared_files(),
              (std::vector<std::string>{"/dev/shm/mpich_shm_37a3e893_0", "/dev/shm/mpich_vci_37a3e893_0",
                                        "/dev/shm/mpich_x"}));
    EXPECT_EQ(server.ask(0, "cmd=put kvsname=world key=k value=" + std::string(1025, 'v')),
              "cmd=put_result rc=-1 msg=too_long\n");
}

TEST(Pmi1Engine, RefusesAnUnknownRequestAndGoesOn) {
    Server server("a", "a");
    server.initialize();
    EXPECT_EQ(server.ask(0, "cmd=dance style=waltz"), "cmd=dance_result rc=-1 msg=unknown_request\n");
    EXPECT_EQ(server.ask(0, "cmd=finalize"), "cmd=finalize_ack\n");
    EXPECT_EQ(server.log, "began 0;unknown dance;finalized 0;");
}

TEST(Pmi1Engine, TellsIntelMpiTheRanksOfEachHost) {
    Server server("aba", "a");
    server.initialize();
    EXPECT_EQ(server.ask(0, "cmd=get_ranks2hosts"), "put_ranks2hosts 18 2\n1 a 0,2, 1 b 1, \n");
}

TEST(Pmi1Engine, GivesNoMappingThatMpich4WouldCut) {
    size_t longest = 0;
    // Rounds of unequal nodes, which no block joins. The first run moves the length through every remainder.
    for (size_t ranks = 170; ranks < 200; ++ranks) {
        for (const size_t first_run : {1, 10, 100, 1000}) {
            std::string nodes(first_run, 'c');
            while (nodes.size() < first_run + ranks) nodes += "abb"[(nodes.size() - first_run) % 3];
            Server server(nodes, "a");
            server.initialize();
            const std::string answer =
                server.ask(server.layout.local_ranks().front(), "cmd=get kvsname=world key=PMI_process_mapping");
            EXPECT_EQ(answer.starts_with("cmd=get_result rc=0"), process_mapping(server.layout).size() <= 984);
            longest = std::max(longest, answer.size());
        }
    }
    EXPECT_EQ(longest, 1023);
}

TEST(Pmi1Engine, RejectsWhatIsNotTheProtocol) {
    EXPECT_THROW(Server("a", "a").ask(0, "cmd=barrier_in"), Error);
    for (const std::string& line :
         {std::string("hello"), std::string("cmd=put key=k"), std::string("cmd=abort exitcode=x"),
          std::string("cmd=barrier_in\ncmd=barrier_in"), std::string(Pmi1Engine::max_line_bytes + 1, 'x')}) {
        Server server("aa", "a");
        server.initialize();
        EXPECT_THROW(server.ask(0, line), Error) << line.substr(0, 40);
    }
}

TEST(Pmi1Engine, ServesOneRankWhateverAnotherWrites) {
    const std::vector<std::string> pieces{
        "cmd=",  "init",    "put",        "get",        "barrier_in", "finalize",        "abort",
        " key=", " value=", " exitcode=", "mcmd=spawn", "endcmd",     " pmi_version=1",  " kvsname=world",
        "\n",    "\n",      "\ncmd=",     "=",          "7",          std::string(1, 0), "\xff"};
    for (unsigned seed = 0; seed < 300; ++seed) {
        std::mt19937 random(seed);
        Server server("aa", "a");
        server.initialize();
        for (int count = 0; count < 200; ++count) {
            try {
                server.engine.receive(0, pieces[random() % pieces.size()]);
            } catch (const Error& error) {
                ASSERT_TRUE(std::string_view(error.what()).starts_with("wrote ")) << "seed " << seed;
            }
            const std::string reply = server.heard(0);
            ASSERT_TRUE(reply.empty() || (reply.starts_with("cmd=") && reply.ends_with('\n'))) << "seed " << seed;
        }
        ASSERT_EQ(server.ask(1, "cmd=get_appnum"), "cmd=appnum rc=0 appnum=1\n") << "seed " << seed;
    }
}

TEST(ProcessMapping, JoinsRunsOfEqualNodes) {
    EXPECT_EQ(process_mapping(layout_of("aabbcc", "a")), "(vector,(0,3,2))");
    EXPECT_EQ(process_mapping(layout_of("bbbab", "a")), "(vector,(0,1,3),(1,1,1),(0,1,1))");
}

TEST(LoopbackPeer, IsKnownOnlyWhileItIsConnected) {
    const Descriptor listener(::socket(AF_INET, SOCK_STREAM, 0));
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t length = sizeof address;
    ASSERT_EQ(::bind(listener.get(), generic, length), 0);
    ASSERT_EQ(::listen(listener.get(), 1), 0);
    ASSERT_EQ(::getsockname(listener.get(), generic, &length), 0);
    Descriptor client(::socket(AF_INET, SOCK_STREAM, 0));
    ASSERT_EQ(::connect(client.get(), generic, length), 0);
    const Descriptor server(::accept4(listener.get(), nullptr, nullptr, 0));

    EXPECT_EQ(peer_user(server.get()), ::geteuid());
    client.reset();
    EXPECT_EQ(peer_user(server.get()), std::nullopt);
}

}  // namespace
}  // namespace ductile::pmi
