#pragma once

// The members of a plain struct, without a list of them. For stores that only this very program reads back.

#include <cstddef>

namespace ductile {

struct AnyMember {
    template <class T>
    operator T() const;  // NOLINT(google-explicit-constructor): it stands for a value of every type
};

template <class Struct, class... Members>
constexpr size_t count_members() {
    if constexpr (requires { Struct{Members{}..., AnyMember{}}; }) {
        return count_members<Struct, Members..., AnyMember>();
    } else {
        return sizeof...(Members);
    }
}

#define DUCTILE_VISIT_IF(number, ...)  \
    if constexpr (count == (number)) { \
        auto& [__VA_ARGS__] = value;   \
        visit(__VA_ARGS__);            \
    }

/// Calls `visit` once, with all of them.
template <class Struct, class Visit>
void visit_members(Struct& value, Visit&& visit) {
    constexpr size_t count = count_members<Struct>();
    static_assert(count >= 1 && count <= 18, "add a line below");
    DUCTILE_VISIT_IF(1, a)
    DUCTILE_VISIT_IF(2, a, b)
    DUCTILE_VISIT_IF(3, a, b, c)
    DUCTILE_VISIT_IF(4, a, b, c, d)
    DUCTILE_VISIT_IF(5, a, b, c, d, e)
    DUCTILE_VISIT_IF(6, a, b, c, d, e, f)
    DUCTILE_VISIT_IF(7, a, b, c, d, e, f, g)
    DUCTILE_VISIT_IF(8, a, b, c, d, e, f, g, h)
    DUCTILE_VISIT_IF(9, a, b, c, d, e, f, g, h, i)
    DUCTILE_VISIT_IF(10, a, b, c, d, e, f, g, h, i, j)
    DUCTILE_VISIT_IF(11, a, b, c, d, e, f, g, h, i, j, k)
    DUCTILE_VISIT_IF(12, a, b, c, d, e, f, g, h, i, j, k, l)
    DUCTILE_VISIT_IF(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
    DUCTILE_VISIT_IF(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
    DUCTILE_VISIT_IF(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
    DUCTILE_VISIT_IF(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
    DUCTILE_VISIT_IF(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
    DUCTILE_VISIT_IF(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
}

#undef DUCTILE_VISIT_IF

}  // namespace ductile
