#include "pmi/repeated_ranks.hpp"

#include <dlfcn.h>
#include <pmix_common.h>

#include <atomic>
#include <cstdlib>

#include "pmi/pmix_imports.hpp"

namespace ductile::pmi {
namespace {

using Compare = int (*)(const void*, const void*);

std::atomic<Compare>& process_order() {
    static std::atomic<Compare> compare{nullptr};
    return compare;
}

void sort_and_void(void* items, size_t count, size_t item_bytes, Compare compare) {
    std::qsort(items, count, item_bytes, compare);
    if (compare != process_order()) return;
    auto* processes = static_cast<pmix_proc_t*>(items);
    for (size_t end = count; end > 1; --end) {
        if (compare(&processes[end - 2], &processes[end - 1]) == 0) processes[end - 1].rank = PMIX_RANK_INVALID;
    }
}

}  // namespace

void void_repeated_ranks() {
    process_order() = reinterpret_cast<Compare>(::dlsym(RTLD_DEFAULT, "pmix_util_compare_proc"));
    redirect_pmix_import("qsort", reinterpret_cast<void*>(sort_and_void));
}

}  // namespace ductile::pmi
