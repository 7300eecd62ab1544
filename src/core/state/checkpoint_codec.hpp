#pragma once

// Plain structs as bytes, and back, with no list of their members. It is no stored format, as only the program that
// wrote the bytes reads them.

#include <string>
#include <string_view>
#include <variant>

#include "base/binary.hpp"
#include "base/members.hpp"
#include "model/seat.hpp"

namespace ductile::core::checkpoint {

template <class T>
constexpr bool is_simple =
    Record<T> || std::is_arithmetic_v<T> || std::is_same_v<T, std::string> || std::is_same_v<T, Seats> || requires {
    typename T::period;
};

template <class T>
void save(std::string& out, const T& value) {
    if constexpr (is_simple<T> || std::is_enum_v<T>) {
        binary::write(out, value);
    } else if constexpr (requires { value.has_value(); }) {
        binary::write(out, value.has_value());
        if (value) save(out, *value);
    } else if constexpr (requires { value.index(); }) {
        binary::write(out, value.index());
        std::visit([&out](const auto& alternative) { save(out, alternative); }, value);
    } else if constexpr (requires { typename T::second_type; }) {
        save(out, value.first);
        save(out, value.second);
    } else if constexpr (requires { typename T::value_type; }) {
        binary::write(out, value.size());
        for (const typename T::value_type& item : value) save(out, item);
    } else {
        for_each_member(value, [&out](const auto& field) { save(out, field); });
    }
}

/// Consumes the front of `in`. Throws Error when that is garbled.
template <class T>
T load(std::string_view& in) {
    T value{};
    if constexpr (is_simple<T>) {
        value = binary::read<T>(in);
    } else if constexpr (std::is_enum_v<T>) {
        value = static_cast<T>(binary::read_number(in));
    } else if constexpr (requires { value.has_value(); }) {
        if (binary::read<bool>(in)) value = load<typename T::value_type>(in);
    } else if constexpr (requires { value.index(); }) {
        const auto index = binary::read<size_t>(in);
        if (index >= std::variant_size_v<T>) binary::throw_garbled();
        [&]<size_t... indices>(std::index_sequence<indices...>) {
            ((index == indices ? void(value = load<std::variant_alternative_t<indices, T>>(in)) : void()), ...);
        }
        (std::make_index_sequence<std::variant_size_v<T>>());
    } else if constexpr (requires { typename T::second_type; }) {
        value.first = load<typename T::first_type>(in);
        value.second = load<typename T::second_type>(in);
    } else if constexpr (requires { typename T::mapped_type; }) {
        for (size_t left = binary::read_length(in); left > 0; --left) {
            value.insert(value.end(), load<std::pair<typename T::key_type, typename T::mapped_type>>(in));
        }
    } else if constexpr (requires { typename T::value_type; }) {
        for (size_t left = binary::read_length(in); left > 0; --left)
            value.insert(value.end(), load<typename T::value_type>(in));
    } else {
        for_each_member(value, [&in](auto& field) { field = load<std::decay_t<decltype(field)>>(in); });
    }
    return value;
}

}  // namespace ductile::core::checkpoint
