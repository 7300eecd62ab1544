#include "jobfile/memory.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/job_spec.hpp"

namespace ductile::jobfile {

bool is_memory_option(std::string_view option) {
    return is_one_of(option, {"--memory-per-node", "--memory-per-process"});
}

bool has_one_process_per_node(const Settings& settings) {
    const Setting* const activation = find(settings, "--activation");
    return activation != nullptr && is_one_of(activation->value, {"single", "spreadsingle"});
}

void ask_for_memory(Settings& settings, Setting wish) {
    const auto earlier = std::ranges::find(settings, wish.option, &Setting::option);
    if (earlier == settings.end()) return settings.push_back(std::move(wish));
    if (lower_case(earlier->origin) == "option") return;
    if (parse_memory(earlier->value) < parse_memory(wish.value)) *earlier = std::move(wish);
}

/// The job has that much at every size if its smallest has.
void share_total_memory(Description& file, const JobSpec& spec) {
    if (!file.total_memory) return;
    const bool counts_nodes = !spec.shape.nodes.empty();
    int64_t processes = 0;
    for (const GroupSpec& group : spec.groups) processes += group.sizes.min();
    const int64_t shares = counts_nodes ? spec.shape.nodes.min() : processes;
    Setting share = *file.total_memory;
    share.option = counts_nodes ? "--memory-per-node" : "--memory-per-process";
    share.value = std::to_string((parse_memory(share.value) + shares - 1) / shares) + "B";
    ask_for_memory(file.settings, std::move(share));
}

}  // namespace ductile::jobfile
