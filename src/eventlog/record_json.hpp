#pragma once

// The JSON form of records: objects with their fields' names, durations in seconds, size sets as SIZES, enums by name.
// This header is slow to compile. Include it only where JSON is written or read.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <type_traits>

#include "base/duration.hpp"
#include "base/error.hpp"
#include "base/record.hpp"
#include "model/size_set.hpp"
#include "model/tuning.hpp"

namespace ductile::json {

using Value = nlohmann::ordered_json;

/// Paths and causes may hold any bytes; those that are not UTF-8 become U+FFFD. An `indent` of -1 gives one line.
inline std::string to_text(const Value& value, int indent = -1) {
    return value.dump(indent, ' ', false, Value::error_handler_t::replace);
}

/// Text on its way out. The state of a large job is too much to hold twice, let alone as a Value.
struct Output {
    std::string& text;
    std::function<void()> on_item;  ///< Comes after each item of a list, and may take the text so far.
};

inline void write_text(Output& out, std::string_view text) {
    const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\'; };
    if (std::all_of(text.begin(), text.end(), is_plain)) {
        ((out.text += '"') += text) += '"';
    } else {
        out.text += to_text(std::string(text));
    }
}

/// The library is slow, and is left the numbers for which JSON needs more than their digits.
inline void write_real(Output& out, double number) {
    if (std::isfinite(number) && number != std::trunc(number)) {
        fmt::format_to(std::back_inserter(out.text), "{}", number);
    } else {
        out.text += to_text(number);
    }
}

template <class T>
void write(Output& out, const T& value);

/// Each is followed by a comma, of which `close` takes the last back.
template <class T>
void write_field(Output& out, std::string_view name, const T& value) {
    ((out.text += '"') += name) += "\":";
    write(out, value);
    out.text += ',';
}

template <Record R>
void write_fields(Output& out, const R& record) {
    for_each_field(record, [&out](std::string_view name, const auto& field) { write_field(out, name, field); });
}

inline void close(Output& out, char bracket) {
    if (out.text.back() == ',') out.text.pop_back();
    out.text += bracket;
}

template <class T>
void write(Output& out, const T& value) {
    if constexpr (std::is_same_v<T, SizeSet>) {
        write_text(out, value.to_string());
    } else if constexpr (std::is_same_v<T, Duration>) {
        write(out, to_seconds(value));
    } else if constexpr (Record<T>) {
        out.text += '{';
        write_fields(out, value);
        close(out, '}');
    } else if constexpr (std::is_enum_v<T>) {
        write_text(out, name_of(value));
    } else if constexpr (std::is_same_v<T, std::string>) {
        write_text(out, value);
    } else if constexpr (std::is_same_v<T, bool>) {
        out.text += value ? "true" : "false";
    } else if constexpr (std::is_integral_v<T>) {
        const fmt::format_int digits(value);
        out.text.append(digits.data(), digits.size());
    } else if constexpr (std::is_floating_point_v<T>) {
        write_real(out, value);
    } else if constexpr (std::is_same_v<T, Tuning>) {
        out.text += to_text(value);
    } else if constexpr (requires { value.has_value(); }) {
        value ? write(out, *value) : void(out.text += "null");
    } else if constexpr (requires { value.second; }) {
        out.text += '[';
        write(out, value.first);
        out.text += ',';
        write(out, value.second);
        out.text += ']';
    } else {
        out.text += '[';
        for (const auto& item : value) {
            write(out, item);
            if (out.on_item) out.on_item();
            out.text += ',';
        }
        close(out, ']');
    }
}

template <class T>
Value encode(const T& value) {
    std::string text;
    Output out{text};
    write(out, value);
    return Value::parse(text);
}

inline void expect(bool holds, const Value& found, const char* wanted) {
    if (!holds) throw Error(std::string("a ") + found.type_name() + " stands where " + wanted + " belongs");
}

/// Fields that are missing or null keep their values, and unknown ones are passed over. Throws Error for a wrong type.
template <class T>
void decode(const Value& json, T& value) {
    if (json.is_null()) return;
    if constexpr (std::is_same_v<T, std::string>) {
        expect(json.is_string(), json, "text");
        value = json.get<std::string>();
    } else if constexpr (std::is_same_v<T, SizeSet>) {
        std::string text;
        decode(json, text);
        value = text.empty() ? SizeSet() : SizeSet::parse(text);
    } else if constexpr (std::is_same_v<T, Duration>) {
        constexpr double max_seconds = 1e12;
        expect(json.is_number() && std::abs(json.get<double>()) < max_seconds, json, "a duration in seconds");
        value = Duration(std::llround(json.get<double>() * 1e6));
    } else if constexpr (Record<T>) {
        expect(json.is_object(), json, "an object");
        for_each_field(value, [&json](std::string_view name, auto& field) {
            if (const auto found = json.find(std::string(name)); found != json.end()) decode(*found, field);
        });
    } else if constexpr (std::is_enum_v<T>) {
        std::string name;
        decode(json, name);
        const auto names = enum_names(value);
        const auto found = std::find(names.begin(), names.end(), name);
        if (found != names.end()) value = static_cast<T>(found - names.begin());
    } else if constexpr (std::is_same_v<T, bool>) {
        expect(json.is_boolean(), json, "true or false");
        value = json.get<bool>();
    } else if constexpr (std::is_integral_v<T>) {
        expect(json.is_number_integer(), json, "a whole number");
        value = json.is_number_unsigned() ? narrow<T>(json.get<uint64_t>()) : narrow<T>(json.get<int64_t>());
    } else if constexpr (std::is_floating_point_v<T>) {
        expect(json.is_number(), json, "a number");
        value = json.get<T>();
    } else if constexpr (requires { value.has_value(); }) {
        decode(json, value.emplace());
    } else if constexpr (std::is_same_v<T, Tuning>) {
        expect(json.is_object(), json, "an object");
        for (const auto& item : json.items()) decode(item.value(), value[item.key()]);
    } else if constexpr (requires { typename T::mapped_type; }) {
        expect(json.is_array(), json, "a list");
        for (const Value& item : json) {
            expect(item.is_array() && item.size() == 2, item, "a pair");
            typename T::key_type key{};
            decode(item.front(), key);
            decode(item.back(), value[key]);
        }
    } else {
        expect(json.is_array(), json, "a list");
        value.clear();
        for (const Value& item : json) decode(item, value.emplace_back());
    }
}

}  // namespace ductile::json
