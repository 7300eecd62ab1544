#include <sys/eventfd.h>

#include <stdexcept>
#include <thread>

#include "base/countdown.hpp"
#include "support.hpp"

namespace ductile::io {
namespace {

TEST(Confinement, PassesFromCallbackToCallbackAndNoFurther) {
    EventLoop loop;
    std::vector<std::string> causes;
    Watch first;
    Watch second;
    loop.confine([&](const std::string& cause) { causes.push_back(cause); },
                 [&] {
                     first = loop.after({}, [&] { second = loop.after({}, [] { throw std::out_of_range("later"); }); });
                     loop.post(loop.keep_confined([] { throw Error("posted"); }));
                     throw Error("at once");
                 });
    ASSERT_TRUE(loop.run_until([&] { return causes.size() == 3; }, patience));
    std::ranges::sort(causes);
    EXPECT_EQ(causes, (std::vector<std::string>{"at once", "later", "posted"}));

    first = loop.after({}, [] { throw Error("free"); });
    EXPECT_EQ(error_of([&] { loop.run(); }), "free");
}

TEST(Watch, ThatEndsInItsOwnCallbackLeavesItsDescriptorsNumberFree) {
    EventLoop loop;
    Descriptor counter(::eventfd(1, EFD_CLOEXEC));
    const int number = counter.get();
    bool is_called = false;
    Watch watch;
    watch = loop.when_readable(number, [&] {
        watch.cancel();
        counter.reset();
        counter = Descriptor(::eventfd(1, EFD_CLOEXEC));
        watch = loop.when_readable(counter.get(), [&] { is_called = true; });
    });
    EXPECT_TRUE(loop.run_until([&] { return is_called; }, patience));
    EXPECT_EQ(counter.get(), number);
}

TEST(Countdown, StandsStillDuringAFreeze) {
    Countdown countdown(std::chrono::milliseconds(20));
    std::this_thread::sleep_for(std::chrono::milliseconds(1100));
    EXPECT_FALSE(countdown.is_over());
    while (!countdown.is_over()) std::this_thread::sleep_for(countdown.step());
    EXPECT_EQ(countdown.step(), Duration::zero());
}

}  // namespace
}  // namespace ductile::io
