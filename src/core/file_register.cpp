#include "core/file_register.hpp"

namespace ductile::core {

void FileRegister::tell(const NodeNames& nodes) {
    if (!files_.empty()) context_.send(nodes, FilesSeen{job_, files_});
}

bool FileRegister::receive(const Packet& packet, const NodeNames& open_nodes) {
    const auto seen = packet.as<FilesSeen>();
    if (!seen) return false;
    FilesSeen news{.job = job_};
    for (const auto& [path, facts] : seen->files) {
        if (files_[path].learn(facts)) news.files[path] = files_[path];
    }
    if (!news.files.empty()) context_.send(open_nodes, news);
    return true;
}

}  // namespace ductile::core
