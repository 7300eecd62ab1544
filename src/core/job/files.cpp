#include "core/job/files.hpp"

namespace ductile::core {

void tell_of_files(Context& context, const Job& job, const NodeNames& nodes) {
    if (!job.files.empty()) context.send(nodes, FilesSeen{job.id, job.files});
}

void learn_of_files(Context& context, Job& job, const FilesSeen& seen) {
    FilesSeen news{.job = job.id};
    for (const auto& [path, facts] : seen.files) {
        if (job.files[path].learn(facts)) news.files[path] = job.files[path];
    }
    if (!news.files.empty()) context.send(job.launch.open_nodes, news);
}

}  // namespace ductile::core
