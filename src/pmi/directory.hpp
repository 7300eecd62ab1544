#pragma once

#include <functional>
#include <string>

namespace ductile::pmi {

/// Where the nodes of a large world leave their ranks' addresses, in place of sending them to all with a fence.
class Directory {
public:
    using OnFetched = std::function<void(const std::string& left)>;

    /// Adds to what this node has left. All nodes call it before the same fences, if only with nothing.
    virtual void leave(const std::string& more) = 0;
    /// That fence has ended, so all nodes have left something for it.
    virtual void pass_fence() = 0;
    /// Gives all that another node, by its number in the Layout, had left by the last fence that has ended. Maybe at
    /// once, and never if that node cannot be reached, which fails the job.
    virtual void fetch(int node, OnFetched done) = 0;

protected:
    ~Directory() = default;
};

}  // namespace ductile::pmi
