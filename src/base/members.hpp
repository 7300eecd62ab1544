#pragma once

// Visits the members of a plain struct without a list of them, so that none can be forgotten. Boost.PFR does the same,
// but counts members at a cost that grows with the struct's size in bits: for core::Job the compiler runs out of
// memory.

#include <cstddef>
#include <type_traits>

namespace ductile {

struct AnyMember {
    template <class Member>
    operator Member&() const&&;  // NOLINT(google-explicit-constructor): it stands in for a member of any type
};

template <class Struct, class... Found>
consteval size_t count_members() {
    if constexpr (requires { Struct{Found{}..., AnyMember{}}; }) {
        return count_members<Struct, Found..., AnyMember>();
    } else {
        return sizeof...(Found);
    }
}

#define DUCTILE_MEMBERS(count, ...)                                   \
    if constexpr (members == (count)) {                               \
        auto& [__VA_ARGS__] = value;                                  \
        [&visit](auto&... each) { (visit(each), ...); }(__VA_ARGS__); \
    }

template <class Struct, class Visitor>
void for_each_member([[maybe_unused]] Struct& value, [[maybe_unused]] Visitor visit) {
    static_assert(std::is_aggregate_v<Struct>);
    constexpr size_t members = count_members<std::remove_const_t<Struct>>();
    static_assert(members <= 28 && (members > 0 || std::is_empty_v<Struct>));
    DUCTILE_MEMBERS(1, a)
    DUCTILE_MEMBERS(2, a, b)
    DUCTILE_MEMBERS(3, a, b, c)
    DUCTILE_MEMBERS(4, a, b, c, d)
    DUCTILE_MEMBERS(5, a, b, c, d, e)
    DUCTILE_MEMBERS(6, a, b, c, d, e, f)
    DUCTILE_MEMBERS(7, a, b, c, d, e, f, g)
    DUCTILE_MEMBERS(8, a, b, c, d, e, f, g, h)
    DUCTILE_MEMBERS(9, a, b, c, d, e, f, g, h, i)
    DUCTILE_MEMBERS(10, a, b, c, d, e, f, g, h, i, j)
    DUCTILE_MEMBERS(11, a, b, c, d, e, f, g, h, i, j, k)
    DUCTILE_MEMBERS(12, a, b, c, d, e, f, g, h, i, j, k, l)
    DUCTILE_MEMBERS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
    DUCTILE_MEMBERS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
    DUCTILE_MEMBERS(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
    DUCTILE_MEMBERS(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
    DUCTILE_MEMBERS(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
    DUCTILE_MEMBERS(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
    DUCTILE_MEMBERS(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
    DUCTILE_MEMBERS(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
    DUCTILE_MEMBERS(21, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u)
    DUCTILE_MEMBERS(22, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v)
    DUCTILE_MEMBERS(23, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w)
    DUCTILE_MEMBERS(24, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x)
    DUCTILE_MEMBERS(25, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y)
    DUCTILE_MEMBERS(26, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z)
    DUCTILE_MEMBERS(27, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, aa)
    DUCTILE_MEMBERS(28, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, aa, bb)
}

#undef DUCTILE_MEMBERS

}  // namespace ductile
