#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/spawn/connections.hpp"

namespace ductile::core {

/// What connected Open MPI worlds need of each other: barriers among their ranks, and the addresses of remote ones.
class Meetings {
public:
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
        int epoch = 0;
    };
    struct State {
        std::map<Occasion, Arrivals> meetings;
        CallId last_call = 0;
        std::map<CallId, Caller> seekers;
        std::map<std::string, Audience> audiences;  ///< By world: the nodes that have been told of it.
    };

    Meetings(Context& context, Jobs& jobs, Connections& connections, State& state)
        : context_(context), jobs_(jobs), connections_(connections), state_(state) {}

    /// The caller's job is live.
    void serve(const Caller& caller, const Meeting& meeting);
    /// Here the caller's job is the one that it asks about.
    void serve(const Caller& caller, const RankSought& sought);
    void receive(const RankExported& exported);
    void review();

private:
    bool settle(const Occasion& occasion, const Arrivals& arrivals);
    void introduce(const Caller& caller, const std::string& data);

    Context& context_;
    Jobs& jobs_;
    Connections& connections_;
    State& state_;
};

}  // namespace ductile::core
