#include "client/session/snapshots.hpp"

#include "client/data/tracked_data.hpp"
#include "client/open_streams.hpp"
#include "client/session/progress.hpp"

namespace ductile::client {

bool take_snapshot(AgentLink& agent, const link::TakeSnapshot& order) {
    const Time began = monotonic_now();
    const link::Welcome& welcome = agent.welcome();
    // A recovery does not repeat the steps up to here, and kills the process with whatever it has buffered.
    flush_open_streams();
    SavedData saved = save_data(order, welcome.groups.at(static_cast<size_t>(welcome.self.group)));
    saved.report.pause = monotonic_now() - began;
    if (!order.awaits_verdict) {
        agent.tell(saved.report, std::move(saved.files));
        return false;
    }
    const link::Delivery verdict = agent.await(
        saved.report, [] {}, std::move(saved.files));
    if (verdict.packet.is<link::Pass>()) return false;
    AgentLink::expect<link::Suspend>(verdict);
    return true;
}

link::Running restore_snapshot(AgentLink& agent, const Communicators& communicators) {
    const Time began = monotonic_now();
    agent.page().stage = link::Stage::fill;
    std::vector<snapshot::MappedFile> files;
    for (bool more = true; more;) {
        // The agent has the deadline for fetching.
        const link::Delivery delivery = agent.await(link::FetchPieces{}, note_progress);
        more = AgentLink::expect<link::Pieces>(delivery).more;
        for (const Descriptor& file : delivery.descriptors) files.emplace_back(file.get());
    }
    const link::Welcome& welcome = agent.welcome();
    restore_data(communicators.own_world(), welcome.roster, welcome.self, files, welcome.patience);
    return {.fill = monotonic_now() - began};
}

}  // namespace ductile::client
