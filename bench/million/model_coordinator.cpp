#include "model_coordinator.hpp"

#include "base/error.hpp"
#include "protocol/command_messages.hpp"
#include "protocol/node_messages.hpp"
#include "protocol/shell_messages.hpp"

namespace ductile::million {

ModelCoordinator::ModelCoordinator(Agenda& agenda, const std::string& folder)
    : Party(agenda),
      core_(io::PoolFolder::at(folder),
            daemon::PoolSetup{.options = {.settings = {.name = "model", .is_private = true}}},
            [](const std::string& trouble) { throw Error(trouble); }) {
    core_.start(now());
}

void ModelCoordinator::admit(Party& agent) {
    const LinkId link = core_.new_link();
    agents_[link] = &agent;
    links_[&agent] = link;
    core_.open_session(link, "token of the session " + std::to_string(link));
    switchboard_.connect(*core_.sessions().at(link), link);
}

bool ModelCoordinator::arrange() {
    const daemon::Tree::Orders orders = tree_.next_orders();
    work([&] {
        for (const auto& [node, order] : orders) switchboard_.pass_sideways({node, order});
    });
    return !orders.empty();
}

void ModelCoordinator::request(const Packet& packet) {
    answered_.reset();
    work([&] { carry_out(core_.receive(core_.new_link(), packet, now())); });
    review_if_due();
}

Span ModelCoordinator::answered() const {
    if (!answered_) throw Error("all have fallen silent, and the request has no answer");
    return *answered_;
}

void ModelCoordinator::receive(Party& from, const Packet& packet) {
    work([&] {
        const LinkId link = links_.at(&from);
        if (const auto up = packet.as<io::Up>()) return receive_relayed(link, *up);
        if (const auto sideways = packet.as<io::Sideways>())
            return tree_.note_port(sideways->packet.open().as<Port>().value());
        daemon::Session* session = core_.sessions().at(link);
        receive_in_session({session}, packet);
        if (packet.is<AgentHello>()) tree_.attach(session->node.value(), std::nullopt);
    });
    review_if_due();
}

void ModelCoordinator::receive_relayed(LinkId carrier, const io::Up& up) {
    const Packet packet = up.packet.open();
    const auto attach = packet.as<io::Attach>();
    if (!attach) return receive_in_session(switchboard_.senders_on(carrier, up.senders), packet);
    switchboard_.connect(*core_.sessions().of_node(attach->node), carrier);
    tree_.attach(attach->node, attach->parent);
}

void ModelCoordinator::receive_in_session(daemon::Switchboard::Senders senders, const Packet& packet) {
    switchboard_.count(senders, packet);
    if (senders.size() == 1) return carry_out(core_.receive(senders.front()->link, packet, now()));
    NodeSet nodes;
    for (const daemon::Session* session : senders) nodes.insert(session->node.value());
    carry_out(core_.receive_merged(nodes, packet, now()));
}

void ModelCoordinator::carry_out(const core::Actions& actions) {
    for (const auto& [links, packet] : actions) {
        if (links.front() >= first_connection) switchboard_.send_next(links);
        const auto done = packet.as<Done>();
        if (done && done->status != 0) throw Error(done->message);
        if (done) soon([this] { answered_ = clock(); });
    }
}

// Deadlines are minutes away, so only a change makes a review due.
void ModelCoordinator::review_if_due() {
    if (core_.logic().next_deadline().value_or(Time::max()) > now() || std::exchange(will_review_, true)) return;
    soon([this] {
        will_review_ = false;
        work([this] { carry_out(core_.tick(now())); });
    });
}

}  // namespace ductile::million
