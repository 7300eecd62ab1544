#pragma once

#include <map>
#include <optional>

#include "agent/coupling/line_maker.hpp"
#include "link/channel.hpp"
#include "protocol/coupling_messages.hpp"

namespace ductile::agent {

struct LocalJob;
struct Member;

/// Passes link/coupling_messages.hpp between a job's rank 0 and the coordinator, and makes that rank's lines.
class CouplingRelay {
public:
    explicit CouplingRelay(LocalJob& job) : job_(job) {}

    /// These are false for a message that is not about couplings. They throw Error.
    bool hear(Member& member, const Packet& packet);
    bool obey(const Packet& packet);
    /// The job is closing, perhaps because its MPI has noticed a peer's death before the coordinator could tell of it.
    void report_exchanges();

private:
    /// Of the last world whose port was opened here. It outlasts the rank.
    struct Port {
        int epoch = 0;
        link::Channel news;
        Descriptor exchanges;
        io::Watch writable;
        std::map<link::CouplingId, LineMaker> makers;
    };

    bool is_open(int epoch) const { return port_ && port_->epoch == epoch; }
    void open(Member& member);
    LineMaker& add_maker(const link::CouplingMade& made);
    void obey(const ListenForLine& order);
    void obey(const DialLine& order);
    void obey(const link::CouplingEnded& ended);
    void tell_rank(const Packet& packet, std::vector<Descriptor> descriptors = {});
    std::vector<link::CouplingId> open_exchanges() const;

    LocalJob& job_;
    std::optional<Port> port_;
};

}  // namespace ductile::agent
