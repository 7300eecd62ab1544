#include "agent/tree/logins.hpp"

namespace ductile::agent {

void Logins::handle(const StartLogin& start) {
    running_.try_emplace(start.ticket, loop_, io::CommandSpec{io::unattended_login(start.command), start.input},
                         [this, ticket = start.ticket](const io::CommandResult& result) {
                             branch_.tell(io::Sideways::coordinator, LoginEnded{ticket, result.output, result.errors});
                             running_.erase(std::string(ticket));
                         });
}

}  // namespace ductile::agent
