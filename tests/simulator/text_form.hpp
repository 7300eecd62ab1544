#pragma once

// Any record as one line of text, and back: `resize job=heat sizes=2..4 timeout=5s`. Fields at their defaults are left
// out. Lists are `[a b]`, nested records `{name=ocean sizes=4}`, and text with spaces is "in quotes".

#include <fmt/core.h>

#include <string>
#include <vector>

#include "base/duration.hpp"
#include "base/error.hpp"
#include "base/packet.hpp"
#include "base/text.hpp"
#include "model/seat.hpp"
#include "model/size_set.hpp"

namespace ductile::sim {

using Words = std::vector<std::string>;

/// Splits at spaces outside quotes and brackets.
Words split_fields(std::string_view text);
/// Without the quotes or brackets around it, if it has any.
std::string_view unwrap(std::string_view text);

/// With a backslash and an n for each line break.
std::string join_lines(std::string_view text);

/// Any message or event, with its kind in front.
std::string to_text(const Packet& packet);
/// A message of that kind to the coordinator. Throws InputError.
Packet to_packet(const std::string& kind, const Words& fields);

template <class T>
std::string show(const T& value);

template <Record R>
std::string show_fields(const R& record) {
    const R blank{};
    Words defaults;
    for_each_field(blank, [&](std::string_view /*name*/, const auto& field) { defaults.push_back(show(field)); });
    Words shown;
    size_t index = 0;
    for_each_field(record, [&](std::string_view name, const auto& field) {
        const std::string text = show(field);
        if ((text != defaults[index++] && name != "digest") || name == "member" || name == "kind")
            shown.push_back(std::string(name) + "=" + text);
    });
    return join(shown, " ");
}

template <class T>
std::string show(const T& value) {
    if constexpr (std::is_same_v<T, SizeSet>) {
        return value.to_string();
    } else if constexpr (std::is_same_v<T, Seat>) {
        return fmt::format("{}{}@{}{}", value.member, value.group == 0 ? "" : fmt::format("/{}", value.group),
                           value.node, value.gpus.empty() ? "" : show(value.gpus));
    } else if constexpr (std::is_same_v<T, IdSet>) {
        Words ids;
        for (const int id : value) ids.push_back(std::to_string(id));
        return "[" + join(ids, " ") + "]";
    } else if constexpr (Record<T>) {
        return "{" + show_fields(value) + "}";
    } else if constexpr (std::is_enum_v<T>) {
        return std::string(name_of(value));
    } else if constexpr (std::is_same_v<T, double>) {
        return fmt::format("{:.4g}", value);
    } else if constexpr (std::is_same_v<T, bool>) {
        return value ? "true" : "false";
    } else if constexpr (std::is_integral_v<T>) {
        return std::to_string(value);
    } else if constexpr (std::is_same_v<T, std::string>) {
        return value.find(' ') == std::string::npos ? value : '"' + join_lines(value) + '"';
    } else if constexpr (std::is_same_v<T, Duration>) {
        return fmt::format("{:g}s", to_seconds(value));
    } else if constexpr (requires { value.has_value(); }) {
        return value ? show(*value) : "";
    } else if constexpr (requires { value.second; }) {
        return show(value.first) + ":" + show(value.second);
    } else {
        Words items;
        for (const auto& item : value) items.push_back(show(item));
        return "[" + join(items, " ") + "]";
    }
}

template <class T>
void parse(std::string_view text, T& value);

/// Sets the fields that `fields` name.
template <class R>
void parse_fields(const Words& fields, R& record) {
    for (const std::string& field : fields) {
        bool is_known = false;
        for_each_field(record, [&](std::string_view name, auto& value) {
            if (!field.starts_with(std::string(name) + "=")) return;
            is_known = true;
            parse(unwrap(std::string_view(field).substr(name.size() + 1)), value);
        });
        if (!is_known) throw InputError(fmt::format("'{}' sets none of: {}", field, R::field_list));
    }
}

template <class T>
void parse(std::string_view text, T& value) {
    if constexpr (std::is_same_v<T, SizeSet>) {
        value = SizeSet::parse(text);
    } else if constexpr (std::is_same_v<T, IdSet>) {
        for (const std::string& id : split_fields(text)) value.insert(std::stoi(id));
    } else if constexpr (Record<T>) {
        parse_fields(split_fields(text), value);
    } else if constexpr (std::is_enum_v<T>) {
        size_t index = 0;
        while (index < enum_names(value).size() && enum_names(value).at(index) != text) ++index;
        if (index == enum_names(value).size()) throw InputError(fmt::format("unknown value {}", text));
        value = static_cast<T>(index);
    } else if constexpr (std::is_same_v<T, bool>) {
        value = text == "true";
    } else if constexpr (std::is_arithmetic_v<T>) {
        value = static_cast<T>(std::stod(std::string(text)));
    } else if constexpr (std::is_same_v<T, std::string>) {
        value = text;
    } else if constexpr (std::is_same_v<T, Duration>) {
        value = parse_duration(text);
    } else if constexpr (requires { value.has_value(); }) {
        parse(text, value.emplace());
    } else if constexpr (requires { typename T::mapped_type; }) {
        for (const std::string& item : split_fields(text)) {
            parse(unwrap(std::string_view(item).substr(item.find(':') + 1)), value[item.substr(0, item.find(':'))]);
        }
    } else {
        value.clear();
        for (const std::string& item : split_fields(text)) parse(unwrap(item), value.emplace_back());
    }
}

}  // namespace ductile::sim
