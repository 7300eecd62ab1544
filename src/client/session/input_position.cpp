#include "client/session/input_position.hpp"

#include <unistd.h>

#include "base/error.hpp"
#include "client/streams/standard_input.hpp"

namespace ductile::client {

void report_input_position(AgentLink& agent, link::InputRead::Moment moment) {
    AgentLink::expect<link::Pass>(agent.ask(link::InputRead{moment, unread_standard_input()}));
}

void take_over_input(AgentLink& agent) {
    link::Delivery answer = agent.await(link::TakeInput{});
    AgentLink::expect<link::Pass>(answer);
    Descriptor& input = answer.descriptors.at(0);
    // Where the program has closed descriptor 0, the new one may have that number already, and is close-on-exec.
    const Descriptor spare(input.get() == STDIN_FILENO ? ::dup(input.release()) : input.release());
    if (::dup2(spare.get(), STDIN_FILENO) < 0) throw_errno("cannot take over standard input");
    forget_standard_input();
}

}  // namespace ductile::client
