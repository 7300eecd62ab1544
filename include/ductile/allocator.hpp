// An allocator on ductile_alloc. Programs include <ductile/ductile.hpp>.
#ifndef DUCTILE_ALLOCATOR_HPP
#define DUCTILE_ALLOCATOR_HPP

#include <ductile/data.h>

#include <new>
#include <type_traits>
#include <utility>

namespace ductile {

/// A tracked `std::vector<T, ductile::Allocator<T>>` passes to the successor without a copy in handover mode.
template <class T>
class Allocator {
    struct Untouched {};

public:
    using value_type = T;
    using is_always_equal = std::true_type;

    Allocator() = default;
    template <class U>
    Allocator(const Allocator<U>& /*other*/) noexcept {}  // NOLINT(google-explicit-constructor): as the standard asks

    T* allocate(size_t count) {
        void* const data = adopted_ != nullptr ? std::exchange(adopted_, nullptr) : ductile_alloc(count * sizeof(T));
        if (data == nullptr && count > 0) throw std::bad_alloc();
        return static_cast<T*>(data);
    }
    void deallocate(T* data, size_t /*count*/) noexcept { ductile_free(data); }

    /// For Ductile: a vector that owns the `count` items at `data`. With optimisation it takes constant time.
    template <class Vector>
    static Vector adopt(void* data, size_t count) {
        Allocator allocator;
        allocator.adopted_ = data;
        const auto* const marks = static_cast<const Untouched*>(data);
        return Vector(marks, marks + count, allocator);
    }
    void construct(T* /*item*/, const Untouched& /*mark*/) noexcept {}

    friend bool operator==(const Allocator& /*left*/, const Allocator& /*right*/) { return true; }
    friend bool operator!=(const Allocator& /*left*/, const Allocator& /*right*/) { return false; }

private:
    void* adopted_ = nullptr;
};

}  // namespace ductile

#endif
