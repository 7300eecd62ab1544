#pragma once

#include <array>
#include <string_view>

/// Lists a struct's fields once, so that the binary and JSON codecs need no code for it.
/// `label` names the struct on the wire and in the event log.
#define DUCTILE_RECORD(label, ...)                               \
    static constexpr std::string_view record_name = label;       \
    static constexpr std::string_view field_list = #__VA_ARGS__; \
    template <class Visit>                                       \
    void visit_fields(Visit&& visit) {                           \
        visit(__VA_ARGS__);                                      \
    }                                                            \
    template <class Visit>                                       \
    void visit_fields(Visit&& visit) const {                     \
        visit(__VA_ARGS__);                                      \
    }

namespace ductile {

template <class T>
concept Record = requires {
    T::record_name;
};

/// Calls `visit(name, field)` for each field, in the order listed.
template <class R, class Visit>
void for_each_field(R& record, Visit&& visit) {
    std::string_view names = R::field_list;
    [[maybe_unused]] const auto next_name = [&names] {
        const std::string_view name = names.substr(0, names.find(','));
        names.remove_prefix(name.size() == names.size() ? name.size() : name.size() + 2);
        return name;
    };
    record.visit_fields([&](auto&... fields) { (visit(next_name(), fields), ...); });
}

/// An enum in a record has a function `enum_names(E)` beside it, which gives an array of its values' names.
template <class Enum>
constexpr std::string_view name_of(Enum value) {
    return enum_names(value).at(static_cast<size_t>(value));
}

}  // namespace ductile
