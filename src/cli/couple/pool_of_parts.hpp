#pragma once

#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "cli/options/run_options.hpp"

namespace ductile::cli {

/// A shared pool, which a process of its own stops when this one and all the jobs' have gone, however they end.
/// Until then it starts the coordinator again if that dies, since nobody watches a batch job.
class PoolOfParts {
public:
    /// Fits the pool and the jobs to each other. Throws Error.
    explicit PoolOfParts(std::vector<RunOptions>& parts);
    PoolOfParts(const PoolOfParts&) = delete;
    PoolOfParts& operator=(const PoolOfParts&) = delete;
    ~PoolOfParts();

    const std::string& name() const { return name_; }

private:
    [[noreturn]] void keep(int command, int lifeline, const daemon::CoordinatorOptions& pool) const;

    std::string name_;
    int keeper_ = 0;
    Descriptor lifeline_;
};

}  // namespace ductile::cli
