#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "layout/pieces.hpp"
#include "verify/numbers.hpp"
#include "verify/pickle.hpp"
#include "verify/sizes.hpp"
#include "verify/text.hpp"

namespace ductile::verify {
namespace {

using namespace std::string_view_literals;

template <class Item>
std::string bytes_of(const std::vector<Item>& items) {
    return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(Item)};
}

template <class Item>
Array array_of(const std::vector<Item>& items, Array::Kind kind = Array::Kind::indexed) {
    Array array{.kind = kind, .item_bytes = sizeof(Item), .bytes = bytes_of(items), .dims = 1};
    if (kind == Array::Kind::indexed) array.stretches = {{.count = std::ssize(items)}};
    return array;
}

template <class Item>
bool are_close(const std::vector<Item>& one, const std::vector<Item>& other) {
    return !compare(array_of(one), array_of(other), {}, Tolerance{});
}

TEST(Numbers, TheToleranceFitsTheType) {
    EXPECT_TRUE(are_close<double>({1.1, 1e-17}, {1.1 + 1e-12, -1e-17}));
    EXPECT_FALSE(are_close<double>({1.1}, {1.1 + 1e-7}));
    EXPECT_FALSE(are_close<double>({100000}, {100001}));
    EXPECT_FALSE(are_close<double>({1.1}, {std::nan("")}));
    EXPECT_TRUE(are_close<float>({1.1F, 2}, {1.100001F, 2}));
    EXPECT_FALSE(are_close<float>({1.1F, 2}, {1.11F, 2}));
    EXPECT_FALSE(are_close<int32_t>({1000000, 7}, {1000001, 7}));
    EXPECT_FALSE(are_close<int64_t>({1000000000000}, {1000000000001}));
}

template <class Item>
std::string typed_difference(const char* type, const std::vector<Item>& one, const std::vector<Item>& other) {
    Array expected = array_of(one);
    Array actual = array_of(other);
    expected.type = actual.type = type;
    return compare(expected, actual, {}, Tolerance{}).value_or(Difference{}).detail;
}

TEST(Numbers, AKnownTypeIsNotGuessed) {
    EXPECT_EQ(typed_difference<float>("float32", {2e33F}, {2.000001e33F}), "");
    EXPECT_EQ(typed_difference<double>("float64", {1e-120}, {1.000000000001e-120}), "");
    EXPECT_EQ(typed_difference<int32_t>("int32", {1000000000}, {1000000001}),
              "at index (0) it is 1000000001, and should be 1000000000; 1 of 1 items differ");
    EXPECT_EQ(typed_difference<int64_t>("int64", {7, 100000000000000}, {7, 100000000000001}),
              "at index (1) it is 100000000000001, and should be 100000000000000; 1 of 2 items differ");
    EXPECT_EQ(typed_difference<char>("bool", {0, 0, 1, 0}, {0, 0, 0, 0}),
              "at index (2) it is 0, and should be 1; 1 of 4 items differ");
}

TEST(Numbers, ACounterGrowsEvenly) {
    const auto counts = []<class Item>(Item one, Item two, Item nine) {
        return counts_steps({{1, bytes_of<Item>({one})}, {2, bytes_of<Item>({two})}, {9, bytes_of<Item>({nine})}}, {});
    };
    EXPECT_TRUE(counts(0, 1, 8));
    EXPECT_TRUE(counts(0.1, 0.2, 0.9));
    EXPECT_TRUE(counts(0.1F, 0.2F, 0.9F));
    EXPECT_FALSE(counts(0, 1, 7));
    EXPECT_FALSE(counts(0.1, 0.2, 0.8));
}

TEST(Numbers, ADifferenceIsLocated) {
    const auto difference = compare(array_of<double>({1, 2, 3}), array_of<double>({1, 3, 2}), {}, std::nullopt);
    ASSERT_TRUE(difference);
    EXPECT_EQ(difference->detail, "at index (1) it is 3, and should be 2; 2 of 3 items differ");
    EXPECT_TRUE(difference->is_permutation);
}

struct Body {
    int64_t id;
    double position;
    double seconds;
};

TEST(Numbers, ANoisyFieldIsSetAsideInAllItemsOfAnyOrder) {
    const auto bodies = [](const std::vector<Body>& items) { return array_of(items, Array::Kind::unordered); };
    const Array expected = bodies({{1, 0.1, 0.5}, {2, 0.2, 0.7}});
    Noise noise;
    noise.learn(expected, bodies({{1, 0.1, 0.5}, {2, 0.2, 0.31}}));
    EXPECT_FALSE(compare(expected, bodies({{2, 0.2, 0.1}, {1, 0.1, 9}}), noise, std::nullopt));
    EXPECT_TRUE(compare(expected, bodies({{2, 0.1, 0.1}, {1, 0.2, 9}}), noise, std::nullopt));
}

TEST(Arrays, BoxesOfEitherOrderMayOverlap) {
    const snapshot::SampledName name{.shape = {.layout = snapshot::Layout::saved_boxes, .item_bytes = 1}};
    std::vector<int64_t> left;
    std::vector<int64_t> right;
    layout::encode_piece({{2, {-1, 0}, {1, 2}}, false}, left);
    layout::encode_piece({{2, {-1, 1}, {1, 3}}, true}, right);
    const Array array = assemble({{&name, "becf", bytes_of(right)}, {&name, "abde", bytes_of(left)}});
    EXPECT_EQ(array.bytes, "abcdef");
    EXPECT_EQ(array.spell_place(5), "index (0, 2)");
}

TEST(Pickles, SharedObjectsAreLikeEqualOnes) {
    // ["a", "a", 1.5], with one string and with two.
    const std::string shared = without_pickling("\x80\x04]\x94(\x8c\001a\x94h\x01G?\xf8\0\0\0\0\0\0e."sv);
    EXPECT_EQ(shared, without_pickling("\x80\x04]\x94(\x8c\001a\x94\x8c\001a\x94G?\xf8\0\0\0\0\0\0e."sv));
    EXPECT_EQ(shared.substr(16), bytes_of<double>({1.5}));
    for (const std::string_view garbled : {"\x80\x04"sv, "\x80\x04s."sv, "\x80\x04h\x07."sv, "\x80\x04\x8c\x7fz."sv}) {
        EXPECT_EQ(without_pickling(garbled), garbled);
    }
}

TEST(Texts, AColumnOfTimingsIsSetAside) {
    ExpectedText text("step 1 1.50 0.01\nstep 2 1.25 0.01\ndone in 0 s\n");
    text.learn("step 1 1.50 0.01\nstep 2 1.25 0.02\ndone in 0 s\n");
    EXPECT_FALSE(text.compare("step 1 1.50 0.90\nepoch 1 begins\nstep 2 1.25 0.01\ndone in 1 s\n", std::nullopt));
    EXPECT_EQ(text.compare("step 1 1.50 0.01\nstep 2 1.26 0.01\ndone in 0 s\n", std::nullopt),
              R"(line 2 is "step 2 1.26 0.01", and should be "step 2 1.25 0.01")");
    EXPECT_FALSE(text.compare("step 1 1.50 0.01\nstep 2 1.26 0.01\ndone in 0 s\n", 1e-9));
    EXPECT_EQ(text.compare("step 2 1.25 0.01\ndone in 0 s\n", 1e-9), R"(line 1 is missing: "step 1 1.50 0.01")");
}

TEST(Texts, OutputMayTellOfTheRun) {
    const ExpectedText text("on 2 ranks\nsum 45\nworlds 1\nwall time 0.0\n");
    EXPECT_FALSE(
        text.find_changed_result("on 2 ranks\non 2 ranks\nsum 45\nworlds 2\nwall time 0.3\n", 1, std::nullopt));
    EXPECT_TRUE(text.find_changed_result("on 2 ranks\nsum 12\nworlds 2\nwall time 0.3\n", 1, std::nullopt));
}

TEST(Texts, AResultBesideATimeCounts) {
    const ExpectedText text("time 0.5 max 0.0 energy 1.234567e+02\n");
    EXPECT_TRUE(text.has_result());
    EXPECT_FALSE(text.find_changed_result("time 0.7 max 0.1 energy 1.234567e+02\n", 1, std::nullopt));
    EXPECT_TRUE(text.find_changed_result("time 0.5 max 0.0 energy 1.134567e+02\n", 1, std::nullopt));
    EXPECT_FALSE(ExpectedText("on 2 ranks\nwall time 0.123456\n").has_result());
}

TEST(Sizes, TheyKeepToWhatIsWantedAndAllowed) {
    const auto sizes = [](const char* wanted, const char* allowed, int tile = 1) {
        std::vector<int> all;
        const GroupSpec group{.sizes = SizeSet::parse(wanted), .allowed = SizeSet::parse(allowed)};
        for (const Sizes& one : choose_sizes({group}, tile)) all.push_back(one.front());
        return all;
    };
    EXPECT_EQ(sizes("1..", "1.."), (std::vector{2, 3, 4, 1}));
    EXPECT_EQ(sizes("8", "1.."), (std::vector{8, 9, 7, 16, 4}));
    EXPECT_EQ(sizes("1,4,9,16", "1.."), (std::vector{4, 9, 1}));
    EXPECT_EQ(sizes("4", "1..4"), (std::vector{4, 3, 2}));
    EXPECT_EQ(sizes("4", "1..", 2), (std::vector{4, 6, 2, 8}));
    EXPECT_EQ(sizes("3", "3"), (std::vector{3}));
}

}  // namespace
}  // namespace ductile::verify
