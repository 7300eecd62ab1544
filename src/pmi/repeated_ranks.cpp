#include "pmi/repeated_ranks.hpp"

#include <dlfcn.h>
#include <pmix_common.h>

#include <atomic>
#include <cstdlib>

namespace ductile::pmi {
namespace {

using Compare = int (*)(const void*, const void*);

std::atomic<Compare>& process_order() {
    static std::atomic<Compare> compare{nullptr};
    return compare;
}

void sort_and_void(void* items, size_t count, size_t item_bytes, Compare compare) {
    static const auto sort = reinterpret_cast<decltype(&::qsort)>(::dlsym(RTLD_NEXT, "qsort"));
    sort(items, count, item_bytes, compare);
    if (compare != process_order()) return;
    auto* processes = static_cast<pmix_proc_t*>(items);
    for (size_t end = count; end > 1; --end) {
        if (compare(&processes[end - 2], &processes[end - 1]) == 0) processes[end - 1].rank = PMIX_RANK_INVALID;
    }
}

}  // namespace

void void_repeated_ranks() {
    process_order() = reinterpret_cast<Compare>(::dlsym(RTLD_DEFAULT, "pmix_util_compare_proc"));
}

}  // namespace ductile::pmi

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's names are reserved ones
extern "C" [[gnu::visibility("default")]] void qsort(void* items, size_t count, size_t item_bytes,
                                                     int (*compare)(const void*, const void*)) {
    ductile::pmi::sort_and_void(items, count, item_bytes, compare);
}
