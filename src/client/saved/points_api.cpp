// The entry points of <ductile/points.h>.

#include <ductile/points.h>
#include <ductile/saving.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <sstream>

#include "client/api/api_guard.hpp"
#include "client/data/registry.hpp"
#include "client/saved/saved_data.hpp"
#include "client/saved/saved_ids.hpp"
#include "client/session/session.hpp"
#include "layout/point_search.hpp"

using namespace ductile;          // NOLINT(google-build-using-namespace): C names lie outside all namespaces
using namespace ductile::client;  // NOLINT(google-build-using-namespace)

namespace {

using layout::Domain;
using layout::Point;
using MallocedItems = std::unique_ptr<void, decltype(&std::free)>;

MallocedItems malloc_items(size_t count, size_t item_bytes) {
    MallocedItems items(count == 0 ? nullptr : std::calloc(count, item_bytes), &std::free);
    if (count > 0 && items == nullptr) throw std::bad_alloc();
    return items;
}

Domain region_from(const ductile_region& given_region) {
    if (given_region.dims < 1 || given_region.dims > 3) {
        throw InputError("a region has 1 to 3 dimensions, not " + std::to_string(given_region.dims));
    }
    require_argument(given_region.lower, "lower");
    require_argument(given_region.upper, "upper");
    Domain region;
    std::copy_n(given_region.lower, given_region.dims, region.lower.begin());
    std::copy_n(given_region.upper, given_region.dims, region.upper.begin());
    return region;
}

std::vector<Point> held_points(const std::string& name, const ductile_region& region) {
    auto* const saved = dynamic_cast<SavedIds*>(&saved_named(name));
    if (saved == nullptr) throw InputError("it was put as boxes, and not with ids");
    const std::string type = saved->shape().cell_type();
    const auto item_bytes = static_cast<size_t>(saved->shape().item_bytes);
    const size_t position_bytes = sizeof(double) * static_cast<size_t>(region.dims);
    const bool is_number = type.starts_with("float") || type.starts_with("int") || type.starts_with("uint");
    if (is_number && type != "float64") throw InputError("positions must be float64, and not " + type);
    if (region.offset > item_bytes || item_bytes - region.offset < position_bytes) {
        throw InputError("its items of " + std::to_string(item_bytes) + " bytes cannot have " +
                         std::to_string(region.dims) + " doubles from byte " + std::to_string(region.offset));
    }
    const IdList& ids = saved->held_ids();
    std::vector<Point> points(ids.size());
    const std::byte* const items = saved->binding().data->data();
    for (size_t i = 0; i < points.size(); ++i) {
        points[i].id = ids[i];
        std::memcpy(points[i].position.data(), items + i * item_bytes + region.offset, position_bytes);
    }
    return points;
}

std::string describe_lost(const Point& point, int dims) {
    std::ostringstream text;
    text.precision(17);
    text << "id " << point.id << " lies in no rank's region, at ";
    for (int axis = 0; axis < dims; ++axis) text << (axis == 0 ? "(" : ", ") << point.position.at(axis);
    return text.str() + "); make the outer bounds infinite for items that may lie beyond them";
}

/// Collective. Throws InputError on all ranks.
std::vector<int64_t> find_ids(const std::string& name, const ductile_region* given_region) {
    if (is_saving()) throw InputError("the save hook can only put");
    if (Session::get().is_fresh()) return {};
    std::vector<int64_t> ids;
    const std::string complaint = or_end_job([&] {
        MoveGroup crew = meet_to_load(Session::get().agent()->welcome().patience);
        Domain region;
        std::vector<Point> points;
        std::string own;
        try {
            region = region_from(given(given_region, "region"));
            points = held_points(name, *given_region);
        } catch (const InputError& error) {
            own = error.what();
        }
        if (std::string first = crew.first_complaint(own); !first.empty()) return first;
        Mail<int64_t> outgoing;
        const Point* const lost =
            match_points(points, crew.gather(region), [&](int rank, int64_t id) { outgoing[rank].push_back(id); });
        if (lost != nullptr) own = describe_lost(*lost, given_region->dims);
        for (const auto& entry : crew.trade(std::move(outgoing))) std::ranges::copy(entry.second, back_inserter(ids));
        return crew.first_complaint(own);
    });
    if (!complaint.empty()) throw InputError('"' + name + "\": " + complaint);
    std::ranges::sort(ids);
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
    return ids;
}

}  // namespace

int ductile_ids_within(const char* name, ductile_list* ids, const ductile_region* region) {
    return guarded(__func__, [&] {
        given(ids, "ids") = {};
        const std::vector<int64_t> found = find_ids(name_from(name), region);
        MallocedItems list = or_end_job([&] { return malloc_items(found.size(), sizeof(int64_t)); });
        std::ranges::copy(found, static_cast<int64_t*>(list.get()));
        *ids = {list.release(), std::ssize(found)};
    });
}

int ductile_load_within(const char* name, ductile_list* items, size_t item_bytes, const ductile_region* region) {
    return guarded(__func__, [&] {
        given(items, "items") = {};
        const std::vector<int64_t> ids = find_ids(name_from(name), region);
        if (Session::get().is_fresh()) return 0;
        // Also where there are no ids, so that all ranks refuse.
        concerning(
            name, [&] { saved_for_get(name, {.layout = Layout::saved_ids, .item_bytes = byte_count(item_bytes)}, 1); });
        MallocedItems list = or_end_job([&] { return malloc_items(ids.size(), item_bytes); });
        int result = ductile_get_ids(name, list.get(), item_bytes, ids.data(), std::ssize(ids));
        if (result == 0) result = ductile_load();
        if (result == 0) *items = {list.release(), std::ssize(ids)};
        return result;
    });
}
