#include "pmi/pmi1_engine.hpp"

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <random>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "pmi/loopback_peer.hpp"

namespace ductile::pmi {
namespace {

/// One letter for each rank's node.
Layout layout_of(std::string_view nodes, const std::string& here) {
    std::vector<Layout::Rank> ranks;
    for (const char node : nodes) ranks.push_back({.node = {node}, .app = ranks.empty() ? 0 : 1});
    return {"world", ranks, here};
}

struct Server final : Host {
    Server(std::string_view nodes, const std::string& here) : layout(layout_of(nodes, here)) {}

    void rank_began(int rank, Protocol /*protocol*/) override { log += "began " + std::to_string(rank) + ';'; }
    void rank_finalized(int rank) override { log += "finalized " + std::to_string(rank) + ';'; }
    void rank_aborted(int /*rank*/, int code) override { log += "aborted with " + std::to_string(code) + ';'; }
    void exchange(const std::string& tag, int parties, std::string part, OnExchanged done) override {
        fence = {tag, parties, std::move(part), std::move(done)};
    }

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

TEST(Pmi1Engine, RefusesWhatItDoesNotServe) {
    Server server("a", "a");
    server.initialize();
    EXPECT_EQ(server.ask(0, "mcmd=spawn\nnprocs=1\nexecname=a b\ntotspawns=2\nspawnssofar=1\nendcmd"), "");
    EXPECT_TRUE(server.ask(0, "mcmd=spawn\ntotspawns=2\nspawnssofar=2\nendcmd").starts_with("cmd=spawn_result rc=-1"));
    EXPECT_TRUE(server.ask(0, "cmd=publish_name service=s port=p").starts_with("cmd=publish_result rc=-1"));
    EXPECT_TRUE(server.ask(0, "cmd=lookup_name service=s").starts_with("cmd=lookup_result rc=-1"));
    EXPECT_EQ(server.ask(0, "cmd=put kvsname=world key=k value=" + std::string(1025, 'v')),
              "cmd=put_result rc=-1 msg=too_long\n");
}

TEST(Pmi1Engine, RejectsWhatIsNotTheProtocol) {
    EXPECT_THROW(Server("a", "a").ask(0, "cmd=barrier_in"), Error);
    for (const std::string& line : {std::string("hello"), std::string("cmd=put key=k"), std::string("cmd=dance"),
                                    std::string("cmd=abort exitcode=x"), std::string("cmd=barrier_in\ncmd=barrier_in"),
                                    std::string(Pmi1Engine::max_line_bytes + 1, 'x')}) {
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
