#include "model/host_list.hpp"

#include <gtest/gtest.h>

#include <random>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ductile {
namespace {

std::string show(const std::vector<Host>& hosts) {
    std::vector<std::string> parts;
    parts.reserve(hosts.size());
    for (const Host& host : hosts) {
        parts.push_back((host.user.empty() ? "" : host.user + "@") + host.name + "=" + std::to_string(host.slots));
    }
    return join(parts, " ");
}

template <class Parse>
std::string outcome(Parse parse) {
    try {
        return show(parse());
    } catch (const InputError& error) {
        return std::string("error: ") + error.what();
    }
}

std::string list(std::string_view text) {
    return outcome([&] { return parse_host_list(text); });
}

std::string file(std::string_view text, BareHost bare = BareHost::by_spelling) {
    return outcome([&] { return parse_host_file(text, "FILE", bare); });
}

bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

TEST(HostNames, ExpandAsSlurmDoes) {
    EXPECT_EQ(join(expand_host_names("node[01-03,07],login"), " "), "node01 node02 node03 node07 login");
    EXPECT_EQ(join(expand_host_names("b04-[09-10]"), " "), "b04-09 b04-10");
    EXPECT_EQ(join(expand_host_names("n[9-11].ib"), " "), "n9.ib n10.ib n11.ib");
    EXPECT_EQ(join(expand_host_names("r[1-2]n[1,3]"), " "), "r1n1 r1n3 r2n1 r2n3");
}

TEST(HostList, ReadsEverySpelling) {
    EXPECT_EQ(list("localhost:8"), "localhost=8");
    EXPECT_EQ(list(" a:4 , b,"), "a=4 b=0");
    EXPECT_EQ(list("a,b,A"), "a=2 b=1");
    EXPECT_EQ(list("a:2,a:3"), "a=5");
    EXPECT_EQ(list("me@n[1-2,5]:3,^n2"), "me@n1=3 me@n5=3");
    EXPECT_EQ(list("[::1]:4,fe80::1%eth0,[fd00::2],10.0.0.[1-2]"),
              "::1=4 fe80::1%eth0=0 fd00::2=0 10.0.0.1=0 10.0.0.2=0");
    EXPECT_EQ(list("a;$(b)'`"), "a;$(b)'`=0");
}

TEST(HostList, RefusesWhatIsNoList) {
    for (const char* text :
         {"",     ",",  ":4",    "a:",   "a:0", "a:-1",   "a:x", "a:1.5",  "a:99999999999", "a b",     "-oProxy=x",
          "-x@a", "@a", "a\x1b", "n[1-", "n1]", "n[[1]]", "n[]", "n[3-1]", "n[a-c]",        "x@a,y@a", "node:2:3"}) {
        EXPECT_TRUE(has(list(text), "error: bad host list")) << text << " gave " << list(text);
    }
}

TEST(HostList, RefusesQuicklyPastItsLimits) {
    EXPECT_EQ(parse_host_list("n[1-100000]").size(), max_hosts);
    for (const char* text : {"n[0-999999999999999999]", "n[1-1000]m[1-1000]", "n[1-100000],x"}) {
        EXPECT_TRUE(has(list(text), "100000 hosts")) << text;
    }
    EXPECT_TRUE(has(list("a:100000,a:1"), "100000 slots"));
    EXPECT_TRUE(has(list(std::string(300, 'n')), "255 bytes"));
    EXPECT_TRUE(has(outcome([] { return read_host_file("/dev/zero"); }), "32 MiB"));
}

TEST(HostFile, ReadsOpenMpi) {
    EXPECT_EQ(
        file("# all\na slots=2 max-slots=4\nb\nme@c cpu = 3 // three\n/* d\ne */ f max_slots=5\ng\n^g\nh slots=0"),
        "a=2 b=0 me@c=3 f=5");
}

TEST(HostFile, ReadsHydra) { EXPECT_EQ(file("a:4 binding=core # x\nb\nc:2 user=me\na:1"), "a=5 b=1 me@c=2"); }

TEST(HostFile, ReadsPbs) {
    EXPECT_EQ(file("a\nb\na\nc\n"), "a=2 b=1 c=1");
    EXPECT_EQ(file("a\nb\n", BareHost::one_slot), "a=1 b=1");
}

TEST(HostFile, ReadsGridEngine) {
    EXPECT_EQ(file("a 4 all.q@a UNDEFINED\nb 8 all.q@b 0,1:0,2\na 4 gpu.q@a\nc 1 all.q@c 0\nd 2 <NULL> <NULL>"),
              "a=8 b=8 c=1 d=2");
}

TEST(HostFile, ReadsLsf) { EXPECT_EQ(file("a 16 b 16 a 2\nc 1 d 2\ne 3"), "a=18 b=16 c=1 d=2 e=3"); }

TEST(HostFile, ReadsSlurmLists) { EXPECT_EQ(file("n[01-02, 07], m slots=2"), "n01=2 n02=2 n07=2 m=2"); }

TEST(HostFile, NamesTheLineThatIsWrong) {
    for (const char* line : {"a slots=2", "b slots=x", "b slots=", "b slot=2", "b c", "b:2 slots=2",
                             "b slots=4 max-slots=2", "b 2 c", "b 2 c 2 d", "b slots=1 count=1", "b -1", "/* b"}) {
        const std::string result = file(std::string("a slots=1\n") + line);
        EXPECT_TRUE(has(result, "bad host file FILE, line 2: ")) << line << " gave " << result;
    }
    EXPECT_TRUE(has(file("# nothing\n"), "names no host"));
    EXPECT_TRUE(has(file(std::string_view("\xff\xfen\0", 4)), "UTF-16"));
    EXPECT_TRUE(has(outcome([] { return read_host_file("/"); }), "Is a directory"));
}

std::string spell(const Host& host, size_t dialect) {
    const std::string slots = std::to_string(host.slots);
    const std::vector<std::string> lines{" slots=" + slots, "\tSLOTS = " + slots + " max_slots=99", ":" + slots,
                                         " " + slots, " " + slots + " all.q@" + host.name + " UNDEFINED"};
    if (dialect < lines.size()) return host.name + lines[dialect];
    return join(std::vector<std::string>(static_cast<size_t>(host.slots), host.name), "\n");
}

TEST(HostFile, AnyHostsInAnySpellingReadTheSame) {
    const std::vector<std::string> line_ends{"\n", "\r\n", "\r", " \t\n\n  ", " # rack 2\n", "\xc2\xa0\n"};
    for (unsigned seed = 0; seed < 300; ++seed) {
        std::mt19937 random(seed);
        std::vector<Host> hosts(1 + random() % 6);
        std::string text = random() % 2 == 0 ? "\xef\xbb\xbf" : "";
        for (size_t i = 0; i < hosts.size(); ++i) {
            hosts[i] = {.name = "n-" + std::to_string(i) + ".lab", .slots = static_cast<int>(2 + random() % 9)};
            text += (i == 0 ? "" : line_ends[random() % line_ends.size()]) + spell(hosts[i], seed % 6);
        }
        EXPECT_EQ(file(text), show(hosts)) << "seed " << seed;
    }
}

TEST(HostFile, AnyTextGivesUsableHostsOrAnInputError) {
    const std::vector<std::string> pieces{"a", "B", "1", "07", " ", "\n",    ",",  ":",  "[",
                                          "]", "-", "@", "^",  "=", "slots", "/*", "*/", "#"};
    int accepted = 0;
    for (unsigned seed = 0; seed < 5000; ++seed) {
        std::mt19937 random(seed);
        std::string text;
        for (size_t left = 1 + random() % 8; left > 0; --left) text += pieces[random() % pieces.size()];
        if (has(file(text), "error: ")) continue;
        ++accepted;
        for (const Host& host : parse_host_file(text, "FILE")) {
            EXPECT_TRUE(!host.name.empty() && host.name.front() != '-' && host.slots >= 0) << text;
            EXPECT_EQ(host.name.find_first_of(" \n,[]@"), std::string::npos) << text;
        }
    }
    EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace ductile
