#include "client/session/progress.hpp"

#include "client/session/agent_link.hpp"

namespace ductile::client {

void note_progress() noexcept {
    if (const AgentLink* agent = AgentLink::current()) agent->page().progress.fetch_add(1, std::memory_order_relaxed);
}

ProgramsTurn::ProgramsTurn() noexcept {
    if (const AgentLink* agent = AgentLink::current()) ++agent->page().callbacks;
}

ProgramsTurn::~ProgramsTurn() {
    if (const AgentLink* agent = AgentLink::current()) --agent->page().callbacks;
    note_progress();
}

}  // namespace ductile::client
