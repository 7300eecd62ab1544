#pragma once

// The coordinator's whole memory as bytes, and back: a checkpoint. It is no stored format, as only the program that
// wrote one reads it.

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/binary.hpp"
#include "base/members.hpp"

namespace ductile::core {

class Job;

/// Takes numbers, text, containers, records, plain structs, and classes with a DUCTILE_KEEPS.
class Keeper {
public:
    /// Thrown by `save` for what could not be made again: a callback, or an object whose constructor acts, such as a
    /// resize under way. None of these lasts, so the caller tries later.
    struct Busy {};

    template <class... Values>
    static void save(std::string& out, Values&... values) {
        (save_one(out, const_cast<std::remove_const_t<Values>&>(values)), ...);  // NOLINT(*-const-cast): only read
    }

    /// Consumes the front of `in`. Throws Error when that is garbled.
    template <class... Values>
    static void load(std::string_view& in, Values&... values) {
        (load_one(in, values), ...);
    }

    /// With its wish, which may wait in a batch queue for days, and its snapshot, which waits for the program.
    static void save_job(std::string& out, const Job& job);
    static void load_job(std::string_view& in, Job& job);

private:
    template <class T>
    static constexpr bool is_simple = std::is_arithmetic_v<T> || std::is_same_v<T, std::string> || requires {
        typename T::period;
    };
    template <class T>
    static constexpr bool is_handle = requires(T handle) {
        handle = nullptr;
    }
    &&!requires { typename T::value_type; };

    template <class T, class Visit>
    static void visit_parts(T& value, Visit visit) {
        if constexpr (Record<T>) {
            value.visit_fields(visit);
        } else if constexpr (requires { typename T::second_type; }) {
            visit(value.first, value.second);
        } else if constexpr (requires { value.visit_kept(visit); }) {
            value.visit_kept(visit);
        } else {
            static_assert(std::is_aggregate_v<T>, "a class of the coordinator needs a DUCTILE_KEEPS");
            visit_members(value, visit);
        }
    }

    template <class T>
    static void save_one(std::string& out, T& value) {
        if constexpr (is_simple<T> || std::is_enum_v<T>) {
            binary::write(out, value);
        } else if constexpr (is_handle<T>) {
            if (value) throw Busy{};
        } else if constexpr (requires { value.has_value(); }) {
            binary::write(out, value.has_value());
            if (value) save_item(out, *value);
        } else if constexpr (requires { typename T::value_type; }) {
            binary::write_number(out, value.size());
            for (const typename T::value_type& item : value) save_item(out, item);
        } else {
            visit_parts(value, [&out](auto&... parts) { save(out, parts...); });
        }
    }

    template <class T>
    static void save_item(std::string& out, const T& item) {
        if constexpr (std::is_default_constructible_v<T>) {
            save(out, item);
        } else {
            throw Busy{};
        }
    }

    template <class T>
    static void load_one(std::string_view& in, T& value) {
        if constexpr (is_simple<T>) {
            value = binary::read<T>(in);
        } else if constexpr (std::is_enum_v<T>) {
            value = static_cast<T>(binary::read_number(in));
        } else if constexpr (is_handle<T>) {
            value = nullptr;
        } else if constexpr (requires { value.has_value(); }) {
            value.reset();
            if (!binary::read<bool>(in)) return;
            load_item<typename T::value_type>(in, [&value](auto item) { value.emplace(std::move(item)); });
        } else if constexpr (requires { typename T::value_type; }) {
            value.clear();
            const auto add = [&value](auto item) { value.insert(value.end(), std::move(item)); };
            for (size_t left = binary::read_length(in); left > 0; --left) {
                if constexpr (requires { typename T::mapped_type; }) {
                    load_item<std::pair<typename T::key_type, typename T::mapped_type>>(in, add);
                } else {
                    load_item<typename T::value_type>(in, add);
                }
            }
        } else {
            visit_parts(value, [&in](auto&... parts) { load(in, parts...); });
        }
    }

    template <class T, class Add>
    static void load_item(std::string_view& in, Add add) {
        if constexpr (std::is_default_constructible_v<T>) {
            T item{};
            load(in, item);
            add(std::move(item));
        } else {
            binary::throw_garbled();
        }
    }
};

}  // namespace ductile::core
