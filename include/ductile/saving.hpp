// The verbs of ductile::Job for save and load; <ductile/saving.h> has their contracts. Programs include
// <ductile/ductile.hpp>.
//
// An array is a scalar, a C array, a container with data() and size(), a ductile::View, or an object that has rank(),
// extent(dim) and stride(dim), as std::mdspan does. ductile_placement explains `first`, `ghost` and `split`.
#ifndef DUCTILE_SAVING_HPP
#define DUCTILE_SAVING_HPP

#include <ductile/ductile.h>

#include <cstdlib>
#include <ductile/array.hpp>
#include <ductile/common.hpp>
#include <ductile/data.hpp>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace ductile {

// NOLINTBEGIN(readability-convert-member-functions-to-static): they are valid only while the job lives
/// A base of ductile::Job.
class Saver {
public:
    /// An exception from `save` drops the resize or snapshot, with its text as the cause. nullptr removes the hook.
    void on_save(std::function<void()> save) {
        auto hook = save ? std::make_shared<std::function<void()>>(std::move(save)) : nullptr;
        detail::checked(ductile_on_save(hook ? run_hook : nullptr, this));
        hook_ = std::move(hook);
    }
    /// Makes `list` the hook. Unless the epoch is fresh, it also calls `list` and loads. Collective in the group.
    void save_and_load(const std::function<void()>& list) {
        on_save(list);
        if (detail::checked(ductile_is_fresh()) != 0) return;
        list();
        load();
    }
    bool is_saving() const { return detail::checked(ductile_is_saving()) != 0; }

    template <class Array>
    void put(const std::string& name, Array&& array, const Numbers& first = {}, const Numbers& ghost = {},
             const Numbers& split = {}) {
        pass(DUCTILE_PUT, name, detail::Description(array), {first.for_c(), ghost.for_c(), split.for_c()});
    }
    template <class Array>
    void get(const std::string& name, Array&& array, const Numbers& first = {}, const Numbers& ghost = {},
             const Numbers& split = {}) {
        pass(DUCTILE_GET, name, to_fill<Array>(array), {first.for_c(), ghost.for_c(), split.for_c()});
    }
    template <class Array>
    void carry(const std::string& name, Array&& array, const Numbers& first = {}, const Numbers& ghost = {},
               const Numbers& split = {}) {
        pass(DUCTILE_CARRY, name, to_fill<Array>(array), {first.for_c(), ghost.for_c(), split.for_c()});
    }

    /// One id for each index of the array's first dimension.
    template <class Array>
    void put_ids(const std::string& name, Array&& array, const Numbers& ids) {
        pass_items(DUCTILE_PUT, name, detail::Description(array), ids.for_c());
    }
    template <class Array>
    void get_ids(const std::string& name, Array&& array, const Numbers& ids) {
        pass_items(DUCTILE_GET, name, to_fill<Array>(array), ids.for_c());
    }
    template <class Array>
    void carry_ids(const std::string& name, Array&& array, const Numbers& ids) {
        pass_items(DUCTILE_CARRY, name, to_fill<Array>(array), ids.for_c());
    }

    /// As ductile_ids_within. The bounds have a number for each dimension.
    std::vector<int64_t> ids_within(const std::string& name, const std::vector<double>& lower,
                                    const std::vector<double>& upper, size_t offset = 0) {
        if (lower.size() != upper.size()) throw Exception(DUCTILE_ERR_USAGE, "lower and upper differ in length");
        const ductile_region region{static_cast<int>(lower.size()), lower.data(), upper.data(), offset};
        ductile_list list{};
        detail::checked(ductile_ids_within(name.c_str(), &list, &region));
        const std::unique_ptr<int64_t, void (*)(void*)> ids(static_cast<int64_t*>(list.data), std::free);
        return {ids.get(), ids.get() + list.count};
    }

    /// For each dimension.
    std::vector<Range> saved_box(const std::string& name) const {
        ductile_box box{};
        detail::checked(ductile_saved_box(name.c_str(), &box));
        std::vector<Range> ranges;
        ranges.reserve(static_cast<size_t>(box.dims));
        for (int dim = 0; dim < box.dims; ++dim) ranges.push_back({box.first[dim], box.count[dim]});
        return ranges;
    }
    void load() { detail::checked(ductile_load()); }

protected:
    Saver() = default;

private:
    static int run_hook(void* self) {
        const auto hook = static_cast<Saver*>(self)->hook_;  // It may replace itself.
        (*hook)();
        return 0;
    }

    template <class Array>
    static detail::Description to_fill(std::remove_reference_t<Array>& array) {
        using Object = std::remove_reference_t<Array>;
        static_assert(!std::is_const_v<detail::Item<Object>>, "load cannot fill a const array");
        static_assert(std::is_lvalue_reference_v<Array> || detail::is_view<Object>(),
                      "a temporary would be gone before load fills it");
        return detail::Description(array);
    }
    static void pass(ductile_verb verb, const std::string& name, const detail::Description& description,
                     const ductile_placement& placement) {
        const ductile_array array = description.for_c();
        detail::checked(ductile_pass_array(verb, name.c_str(), &array, &placement));
    }
    static void pass_items(ductile_verb verb, const std::string& name, const detail::Description& description,
                           const ductile_numbers& ids) {
        const ductile_array array = description.for_c();
        detail::checked(ductile_pass_items(verb, name.c_str(), &array, &ids));
    }

    std::shared_ptr<std::function<void()>> hook_;
};
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace ductile

#endif
