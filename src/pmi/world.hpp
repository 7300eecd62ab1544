#pragma once

// What the PMI-1 engine and the PMIx adapter have in common: the world that they describe, and whom they report to.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "pmi/directory.hpp"
#include "pmi/outside.hpp"

namespace ductile::pmi {

/// One MPI_COMM_WORLD, as one of its nodes sees it.
class Layout {
public:
    struct Rank {
        std::string node;
        int app = 0;    ///< MPI_APPNUM.
        int count = 1;  ///< It stands for so many in a row.
    };

    /// `name` and `ranks` are the same on all nodes. `this_node` may have none of the ranks.
    Layout(std::string name, const std::vector<Rank>& ranks, const std::string& this_node, int universe = 0);

    const std::string& name() const { return name_; }
    int size() const { return static_cast<int>(places_.size()); }
    int universe() const { return universe_; }
    /// Nodes are numbered in the order of their first ranks.
    const std::vector<std::string>& nodes() const { return nodes_; }
    const std::vector<int>& ranks_on(int node) const { return ranks_by_node_.at(node); }
    const std::vector<int>& local_ranks() const { return local_ranks_; }

    int node_of(int rank) const { return places_.at(rank).node; }
    int app_of(int rank) const { return places_.at(rank).app; }
    /// Its position among the ranks of its node.
    int local_rank_of(int rank) const { return places_.at(rank).local_rank; }

private:
    struct Place {
        int node = 0;
        int app = 0;
        int local_rank = 0;
    };

    std::string name_;
    std::vector<Place> places_;
    std::vector<std::string> nodes_;
    std::vector<std::vector<int>> ranks_by_node_;
    std::vector<int> local_ranks_;
    int universe_;
};

/// FNV-1a, which is the same on all hosts.
uint64_t digest(std::string_view text);

enum class Protocol { pmi1, pmix };

/// The process manager's side of a world.
class Host {
public:
    using OnExchanged = std::function<void(const std::string& all_parts)>;

    /// Its MPI has a message for the user, which it leaves to the launcher to show.
    virtual void rank_logged(const std::string& text) = 0;
    virtual void rank_began(int rank, Protocol protocol) = 0;
    virtual void rank_finalized(int rank) = 0;
    virtual void rank_aborted(int rank, int code) = 0;
    /// It has been refused, and the rank goes on if its MPI can do without.
    virtual void rank_asked_unknown(int rank, const std::string& request) = 0;
    /// Gives this node's part of a fence among `parties` nodes, more than one. Each of them uses the same tag.
    virtual void exchange(const std::string& tag, int parties, std::string part, OnExchanged done) = 0;
    /// Null on all nodes of a world so small that its fences carry all addresses.
    virtual Directory* directory() = 0;
    virtual Outside& outside() = 0;

protected:
    ~Host() = default;
};

}  // namespace ductile::pmi
