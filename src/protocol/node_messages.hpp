#pragma once

// How an agent joins and leaves a pool.

#include <string>

#include "base/duration.hpp"
#include "base/record.hpp"
#include "model/ids.hpp"
#include "model/placement.hpp"

namespace ductile {

/// An agent's first message. -> AgentAccepted or Dismiss.
struct AgentHello {
    std::string name;    ///< What it was told to call itself, or else its host's name.
    std::string ticket;  ///< Says who asked for this agent; empty when it was started by hand. Not a secret.
    int slots = 0;
    std::string machine;  ///< The processor type, as `uname -m` has it.
    std::string version;  ///< Of Ductile.
    int64_t memory = 0;   ///< Bytes that its processes may use; 0 if unknown.
    int gpus = 0;
    Hardware hardware;
    bool counted_slots = false;  ///< It was not told its slots, and so has one for each core.
    DUCTILE_RECORD("agent_hello", name, ticket, slots, machine, version, memory, gpus, hardware, counted_slots)
};

/// -> NodePrepared, once the site's set-up script has run.
struct AgentAccepted {
    std::string node;          ///< Unique in the pool. Several agents on one host get names of their own.
    std::string setup_script;  ///< Its path; may be empty.
    Duration setup_timeout{};
    Duration silence_timeout{};  ///< After which either side takes the link for lost.
    NodeId id = 0;
    int fan_out = 0;
    DUCTILE_RECORD("agent_accepted", node, setup_script, setup_timeout, silence_timeout, id, fan_out)
};

struct NodePrepared {
    std::string error;  ///< Empty on success.
    DUCTILE_RECORD("node_prepared", error)
};

/// The agent ends whatever it runs and exits. With a cause, it prints that and exits with 1.
struct Dismiss {
    std::string cause;
    DUCTILE_RECORD("dismiss", cause)
};

/// The agent was warned that it will be ended, and asks that its ranks move elsewhere.
struct NodeEvicted {
    std::string cause;
    DUCTILE_RECORD("node_evicted", cause)
};

}  // namespace ductile
