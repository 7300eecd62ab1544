// How C++ objects describe themselves to put and get. Programs include <ductile/ductile.hpp>.
#ifndef DUCTILE_ARRAY_HPP
#define DUCTILE_ARRAY_HPP

#include <ductile/arrays.h>

#include <array>
#include <complex>
#include <cstdint>
#include <iterator>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace ductile {

/// Integers of any types: `{i0, j0, 0}`, a single one, or a container of them.
class Numbers {
public:
    // NOLINTBEGIN(google-explicit-constructor): they are written in place, as arguments
    template <class... Integers, std::enable_if_t<(std::is_integral_v<Integers> && ...), int> = 0>
    Numbers(Integers... values) : values_{static_cast<int64_t>(values)...}, is_given_(sizeof...(values) > 0) {}
    template <class List, class Item = std::decay_t<decltype(*std::begin(std::declval<const List&>()))>,
              std::enable_if_t<std::is_integral_v<Item>, int> = 0>
    Numbers(const List& values) : values_(std::begin(values), std::end(values)), is_given_(true) {}
    // NOLINTEND(google-explicit-constructor)

    const std::vector<int64_t>& values() const { return values_; }
    ductile_numbers for_c() const {
        static constexpr int64_t none = 0;
        if (values_.empty()) return {is_given_ ? &none : nullptr, 0};
        return {values_.data(), static_cast<int64_t>(values_.size())};
    }

private:
    std::vector<int64_t> values_;
    bool is_given_;
};

/// Flat memory as an array of several dimensions, whose last index runs fastest: `ductile::View(u.data(), {ny, nx})`.
template <class T>
class View {
public:
    View(T* data, const Numbers& extents) : data_(data), extents_(extents.values()) {}

    T* data() const { return data_; }
    size_t rank() const { return extents_.size(); }
    int64_t extent(size_t dim) const { return extents_[dim]; }
    int64_t stride(size_t dim) const { return dim + 1 == rank() ? 1 : extent(dim + 1) * stride(dim + 1); }

private:
    T* data_;
    std::vector<int64_t> extents_;
};

namespace detail {

template <class Void, template <class> class Use, class T>
struct Detect : std::false_type {};
template <template <class> class Use, class T>
struct Detect<std::void_t<Use<T>>, Use, T> : std::true_type {};
template <template <class> class Use, class T>
constexpr bool has = Detect<void, Use, T>::value;

template <class T>
using DataHandle = decltype(std::declval<T&>().data_handle());
template <class T>
using Data = decltype(std::declval<T&>().data());
template <class T>
using Extents = decltype(std::declval<T&>().extent(0));
template <class T>
using Iterators = decltype(std::declval<T&>().begin());

template <class T>
auto* data_of(T& object) {
    if constexpr (has<DataHandle, T>) {
        return object.data_handle();
    } else if constexpr (has<Data, T>) {
        return object.data();
    } else {
        static_assert(!has<Iterators, T> && !has<Extents, T>, "this container has no array of items to put or get");
        return &object;
    }
}

/// With the extents of C arrays still on it.
template <class T>
using Item = std::remove_pointer_t<decltype(data_of(std::declval<T&>()))>;

/// A view's elements outlive it, which shows in that its being const does not make them so.
template <class T>
constexpr bool is_view() {
    if constexpr (has<DataHandle, const T> || has<Data, const T>) return !std::is_const_v<Item<const T>>;
    return false;
}

template <class T>
struct IsComplex : std::false_type {};
template <class T>
struct IsComplex<std::complex<T>> : std::true_type {};

template <class T>
std::string type_name() {
    const std::string bits = std::to_string(8 * sizeof(T));
    if (std::is_same_v<T, bool>) return "bool";
    if (std::is_same_v<T, char>) return "char";
    if (std::is_integral_v<T>) return (std::is_signed_v<T> ? "int" : "uint") + bits;
    if (std::is_floating_point_v<T>) return "float" + bits;
    return IsComplex<T>::value ? "complex" + bits : "struct";
}

class Description {
public:
    template <class T>
    explicit Description(T& object) : data_(data_of(object)) {
        if constexpr (has<Extents, T>) {
            for (size_t dim = 0; dim < static_cast<size_t>(object.rank()); ++dim) {
                add(object.extent(dim), static_cast<int64_t>(object.stride(dim)) * int64_t{sizeof(Item<T>)});
            }
        } else if constexpr (has<Data, T>) {
            add(object.size(), sizeof(Item<T>));
        }
        add_dimensions_of(static_cast<const Item<T>*>(nullptr));
    }

    ductile_array for_c() const {
        const int dims = static_cast<int>(extent_.size());
        return {const_cast<void*>(data_), element_bytes_, type_.c_str(), dims,
                extent_.data(),           stride_.data(), nullptr,       0};
    }

private:
    template <class Extent, class Stride>
    void add(Extent extent, Stride stride) {
        extent_.push_back(static_cast<int64_t>(extent));
        stride_.push_back(static_cast<int64_t>(stride));
    }

    template <class T, size_t Count>
    void add_dimensions_of(const T (* /*array*/)[Count]) {  // NOLINT(modernize-avoid-c-arrays): the program's
        add(Count, sizeof(T));
        add_dimensions_of(static_cast<const T*>(nullptr));
    }
    template <class T, size_t Count>
    void add_dimensions_of(const std::array<T, Count>* /*array*/) {
        add(Count, sizeof(T));
        add_dimensions_of(static_cast<const T*>(nullptr));
    }
    template <class T>
    void add_dimensions_of(const T* /*element*/) {
        static_assert(!std::is_pointer_v<T>, "a pointer has no extents; pass ductile::View(pointer, {extents})");
        static_assert(std::is_trivially_copyable_v<T> && !has<Data, T> && !has<DataHandle, T>,
                      "cells move as bytes, so they cannot own or point to other memory");
        element_bytes_ = sizeof(T);
        type_ = type_name<T>();
    }

    const void* data_;
    size_t element_bytes_ = 0;
    std::string type_;
    std::vector<int64_t> extent_, stride_;
};

}  // namespace detail
}  // namespace ductile

#endif
