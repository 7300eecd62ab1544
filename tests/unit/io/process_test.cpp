#include <fcntl.h>
#include <sched.h>

#include <csignal>
#include <thread>

#include "io/descriptors.hpp"
#include "io/shell.hpp"
#include "support.hpp"

namespace ductile::io {
namespace {

using namespace std::chrono_literals;

TEST(EventLoop, TimersFireInOrderNeverEarlyAndNotOnceCancelled) {
    EventLoop loop;
    std::string order;
    const Time begin = monotonic_now();
    const Watch first = loop.after(1ms, [&] { order += "1"; });
    Watch cancelled = loop.after(2ms, [&] { order += "x"; });
    const Watch second = loop.after(20ms, [&] { order += "2"; });
    cancelled.cancel();
    ASSERT_TRUE(loop.run_until([&] { return order.size() == 2; }, patience));
    EXPECT_EQ(order, "12");
    EXPECT_GE(monotonic_now() - begin, 20ms);
    EXPECT_FALSE(loop.run_until([] { return false; }, 1ms));
}

TEST(EventLoop, AWatchMayCancelItself) {
    EventLoop loop;
    std::string seen;
    Watch watch;
    watch = loop.every(1ms, [&, text = std::string(100, 'x')] {
        watch.cancel();
        seen += text;
    });
    ASSERT_TRUE(loop.run_until([&] { return !seen.empty(); }, patience));
    loop.run_until([] { return false; }, 5ms);
    EXPECT_EQ(seen.size(), 100);
}

TEST(EventLoop, PostsFromAnotherThreadKeepTheirOrder) {
    EventLoop loop;
    int next = 0;
    const std::jthread poster([&] {
        for (int i = 0; i < 1000; ++i) loop.post([&next, i] { EXPECT_EQ(next++, i); });
    });
    EXPECT_TRUE(loop.run_until([&] { return next == 1000; }, patience));
}

TEST(EventLoop, AnExceptionLeavesRunAndLosesNoPost) {
    EventLoop loop;
    loop.post([] { throw Error("from a callback"); });
    loop.post([&] { loop.stop(); });
    EXPECT_EQ(error_of([&] { loop.run(); }), "from a callback");
    loop.run();
}

TEST(EventLoop, WhatEpollRefusesIsAlwaysReady) {
    EventLoop loop;
    const Descriptor null(open("/dev/null", O_RDONLY | O_CLOEXEC));
    const Descriptor file = memory_file("text");
    int calls = 0;
    int file_calls = 0;
    const Watch one = loop.when_readable(null.get(), [&] { ++calls; });
    const Watch other = loop.when_readable(file.get(), [&] { ++file_calls; });
    EXPECT_TRUE(loop.run_until([&] { return calls > 2 && file_calls > 2; }, patience));
}

TEST(EventLoop, ASignalReachesEveryLoopAndItsDispositionReturns) {
    ASSERT_NE(std::signal(SIGUSR1, SIG_IGN), SIG_ERR);
    {
        EventLoop one;
        EventLoop other;
        const Watch first = one.on_signal(SIGUSR1, [&] { one.stop(); });
        const Watch second = other.on_signal(SIGUSR1, [&] { other.stop(); });
        ASSERT_EQ(raise(SIGUSR1), 0);
        one.run();
        other.run();
    }
    EXPECT_EQ(std::signal(SIGUSR1, SIG_DFL), SIG_IGN);
}

TEST(Child, GetsItsEnvironmentDirectoryAndPath) {
    const Scratch scratch;
    ASSERT_TRUE(run_shell("ln -s /bin/sh tool", {.directory = scratch.path}).succeeded());
    const ChildSpec spec{.command = {"tool", "-c", "echo $A $HOME; test -e tool"},
                         .environment = {{"A=b", "PATH=" + scratch.path}},
                         .directory = scratch.path};
    const CommandResult result = run_command({.child = spec, .timeout = patience});
    EXPECT_TRUE(result.succeeded()) << result.describe();
    EXPECT_EQ(result.output, "b\n");
}

TEST(Child, HasOnlyTheNamedDescriptorsEvenWhenTheyAreSwapped) {
    const Descriptor one = memory_file("one ");
    const Descriptor other = memory_file("other ");
    const Descriptor stray(fcntl(one.get(), F_DUPFD, 200));
    const std::string a = "/proc/self/fd/" + std::to_string(one.get());
    const std::string b = "/proc/self/fd/" + std::to_string(other.get());
    const CommandResult result = run_shell("cat - " + a + " " + b + "; test ! -e /proc/self/fd/200",
                                           {.descriptors = {{one.get(), other.get()}, {other.get(), one.get()}}});
    EXPECT_EQ(result.output, "other one ");
    EXPECT_TRUE(result.succeeded());
}

TEST(Child, StartsWithCleanSignalsOnItsProcessors) {
    const int cpu = sched_getcpu();
    const ChildSpec spec{.command = {"cat", "/proc/self/status"}, .cpus = {cpu}, .ignored_signals = {SIGHUP}};
    const std::string status = run_command({.child = spec, .timeout = patience}).output;
    EXPECT_HAS(status, "SigBlk:\t0000000000000000\n");
    EXPECT_HAS(status, "0000001\nSigCgt");
    EXPECT_HAS(status, "Cpus_allowed_list:\t" + std::to_string(cpu) + "\n");
}

TEST(Child, SaysWhyItCannotStart) {
    const auto outcome = [](const ChildSpec& spec) { return run_command({.child = spec}).describe(); };
    EXPECT_EQ(outcome({.command = {"/no/such"}}),
              "exited with status 127: cannot run /no/such: No such file or directory");
    EXPECT_EQ(outcome({.command = {"exe"}, .directory = "/proc/self"}),
              "exited with status 127: cannot run exe: No such file or directory; for the one in the working "
              "directory, write ./exe");
    EXPECT_EQ(outcome({.command = {"/dev/null"}}), "exited with status 126: cannot run /dev/null: Permission denied");
    EXPECT_HAS(outcome({.command = {"true"}, .directory = "/no/such"}),
               "126: cannot enter the working directory /no/such");
}

TEST(Child, TakesItsGroupAlongWhenSweptOrDestroyed) {
    for (const bool sweep : {true, false}) {
        EventLoop loop;
        Pipe pipe = make_pipe();
        std::optional<Child> child;
        child.emplace(loop,
                      ChildSpec{.command = {"sh", "-c", sweep ? "sleep 600 & echo up" : "sleep 600 & echo up; wait"},
                                .descriptors = {{1, pipe.write_end.get()}},
                                .sweep_group = sweep},
                      [&](ExitStatus /*status*/) { child.reset(); });
        pipe.write_end.reset();
        std::string text;
        bool all_gone = false;
        const Watch reader = loop.when_readable(pipe.read_end.get(), [&] {
            all_gone = !read_some(pipe.read_end.get(), text);
            if (!sweep) child.reset();
        });
        EXPECT_TRUE(loop.run_until([&] { return all_gone; }, patience));
        EXPECT_EQ(text, "up\n");
    }
}

TEST(Child, GetsItsDeathSignalWhenItsStarterEnds) {
    EventLoop loop;
    std::optional<Child> child;
    int signal = 0;
    std::thread([&] {
        child.emplace(loop, ChildSpec{.command = {"sleep", "600"}, .death_signal = SIGTERM},
                      [&](ExitStatus status) { signal = status.signal; });
    }).join();
    EXPECT_TRUE(loop.run_until([&] { return signal == SIGTERM; }, patience));
}

TEST(Command, PassesMoreThanAPipeHolds) {
    const std::string input(1 << 20, 'x');
    EXPECT_EQ(run_command({.child = {.command = {"cat"}}, .input = input, .timeout = patience}).output, input);
}

TEST(Command, DescribesHowItEnded) {
    EXPECT_EQ(run_shell("echo out; printf 'a\\r\\n\\nb\\n' >&2; exit 3").describe(), "exited with status 3: a; b");
    EXPECT_EQ(run_shell("kill -9 $$").describe(), "was killed by signal 9 (Killed)");
    const CommandResult late = run_command({.child = {.command = {"sleep", "600"}}, .timeout = 20ms});
    EXPECT_FALSE(late.succeeded());
    EXPECT_EQ(late.describe(), "did not finish within 20 ms");
}

TEST(Command, DoesNotWaitForADaemonThatKeepsItsOutput) {
    const Pipe gate = make_pipe();
    const CommandResult result = run_shell("cat <&3 & echo done", {.descriptors = {{3, gate.read_end.get()}}});
    EXPECT_TRUE(result.succeeded());
    EXPECT_EQ(result.output, "done\n");
}

TEST(Shell, QuotedWordsComeBackUnchanged) {
    std::vector<std::string> words{"",   "a b", "it's", "$(echo x)", "`echo x`", "a\\",
                                   "!!", "*",   "~",    "a=b",       "--x=~",    "{a,b}"};
    for (int byte = 1; byte < 256; ++byte) words.emplace_back(1, static_cast<char>(byte));
    std::string expected;
    for (const std::string& word : words) expected += "<" + word + ">";
    for (const char* shell : {"sh", "bash"}) {
        const ChildSpec spec{.command = {shell, "-c", "printf '<%s>' " + shell_join(words)}};
        EXPECT_EQ(run_command({.child = spec, .timeout = patience}).output, expected) << shell;
    }
    EXPECT_EQ(shell_split(shell_join(words)), words);
}

TEST(Shell, SplitsACommandAsItIsTyped) {
    EXPECT_EQ(shell_split(R"( ssh  -o "A b" -i my\ key "\"" $X )"),
              (std::vector<std::string>{"ssh", "-o", "A b", "-i", "my key", "\"", "$X"}));
    EXPECT_HAS(error_of<InputError>([] { shell_split("ssh 'x"); }), "not closed");
}

}  // namespace
}  // namespace ductile::io
