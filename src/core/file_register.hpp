#pragma once

#include "core/context.hpp"
#include "model/file_facts.hpp"

namespace ductile::core {

/// Keeps what is known about a job's files, which has to outlast the nodes that have learnt it, and lets every node
/// of the job know the same.
class FileRegister {
public:
    FileRegister(Context& context, JobId job) : context_(context), job_(job) {}

    /// For nodes on which the job has just been opened.
    void tell(const NodeNames& nodes);
    /// False for a packet that is not about files.
    bool receive(const Packet& packet, const NodeNames& open_nodes);

private:
    Context& context_;
    JobId job_;
    FileTable files_;

    DUCTILE_KEEPS(job_, files_)
};

}  // namespace ductile::core
