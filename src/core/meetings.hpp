#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/connections.hpp"

namespace ductile::core {

/// What connected Open MPI worlds need of each other: barriers among their ranks, and the addresses of remote ones.
class Meetings {
public:
    Meetings(Context& context, Jobs& jobs, Connections& connections)
        : context_(context), jobs_(jobs), connections_(connections) {}

    /// The caller's job is live.
    void serve(const Caller& caller, const Meeting& meeting);
    /// Here the caller's job is the one that it asks about.
    void serve(const Caller& caller, const RankSought& sought);
    void receive(const RankExported& exported);
    void review();

private:
    struct Occasion {
        std::vector<JobRank> participants;
        bool disconnects = false;
        auto operator<=>(const Occasion&) const = default;
    };
    struct Arrivals {
        std::vector<Caller> callers;
        std::string data;
    };
    struct Audience {
        NodeNames nodes;
        JobId job = 0;
    };

    bool settle(const Occasion& occasion, const Arrivals& arrivals);
    void introduce(const Caller& caller, const std::string& data);

    Context& context_;
    Jobs& jobs_;
    Connections& connections_;
    std::map<Occasion, Arrivals> meetings_;
    CallId last_call_ = 0;
    std::map<CallId, Caller> seekers_;
    std::map<std::string, Audience> audiences_;  ///< By world: the nodes that have been told of it.

    DUCTILE_KEEPS(meetings_, last_call_, seekers_, audiences_)
};

}  // namespace ductile::core
