#pragma once

#include <list>
#include <map>
#include <set>
#include <string>

#include "core/spawn/connections.hpp"
#include "core/spawn/couplings.hpp"

namespace ductile::core {

/// The names that a pool's jobs have published, and the trades by which Open MPI's roots find each other.
class NameService {
public:
    struct Entry {
        JobId job;
        std::string port;
    };
    struct Port {
        std::string address;
        std::string name;
        JobId server;  ///< The last job to publish it or accept on it.
    };
    struct Lookup {
        Caller caller;
        std::string name;
        Duration patience;
        Time deadline;
    };
    struct OpenTrade {
        Caller caller;
        Trade trade;
        Time deadline;
        std::optional<Time> hint_time;  ///< For a connect, until its user has been told what it waits for.
    };
    struct State {
        std::map<std::string, Entry> names;
        std::set<std::pair<JobId, std::string>> withdrawn;
        std::list<Port> ports;  ///< The latest to be published. A client may hold one long after its name has gone.
        std::list<Lookup> lookups;
        std::list<OpenTrade> trades;
    };

    NameService(Context& context, Jobs& jobs, Connections& connections, const Couplings& couplings, State& state)
        : context_(context), jobs_(jobs), connections_(connections), couplings_(couplings), state_(state) {}

    /// The caller's job is live.
    void serve(const Caller& caller, const NamePublished& published);
    void serve(const Caller& caller, const NameSought& sought);
    void serve(const Caller& caller, const Trade& trade);

    /// One that the job has published, if any.
    const std::string* name_of(JobId job) const;
    void review();

private:
    void refuse(const Caller& caller, const std::string& cause);
    bool settle(const Lookup& lookup);
    bool settle(OpenTrade& open);

    Context& context_;
    Jobs& jobs_;
    Connections& connections_;
    const Couplings& couplings_;
    State& state_;
};

}  // namespace ductile::core
