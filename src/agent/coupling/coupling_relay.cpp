#include "agent/coupling/coupling_relay.hpp"

#include <algorithm>

#include "agent/job/local_job.hpp"
#include "base/error.hpp"
#include "io/contact.hpp"

namespace ductile::agent {

bool CouplingRelay::hear(Member& member, const Packet& packet) {
    using namespace link;
    if (packet.is<PortOpened>()) open(member);
    return packet.dispatch<PortOpened, PortClosed, JobSought, JobAwaited, Connecting, ExchangesOpen, ExchangeEnded>(
        [&](auto message) {
            message.job = job_.id;
            message.epoch = member.running_epoch;
            if (packet.is<PortClosed>() && is_open(message.epoch)) port_.reset();
            job_.send(message);
        });
}

void CouplingRelay::open(Member& member) {
    std::vector<Descriptor> descriptors = member.link->take_descriptors();
    if (descriptors.size() != 2) throw Error("it opened a port for couplings without its descriptors");
    if (port_ && port_->epoch > member.running_epoch) return;
    port_.emplace(Port{member.running_epoch, link::Channel(std::move(descriptors[0])), std::move(descriptors[1])});
}

bool CouplingRelay::obey(const Packet& packet) {
    return packet.dispatch<ListenForLine, DialLine, link::CouplingEnded>([this](const auto& order) { obey(order); }) ||
           packet.dispatch<link::JobRefused, link::WaitNoted, link::ExchangesWatched>([&](const auto& news) {
               if (is_open(news.epoch)) tell_rank(packet);
           });
}

LineMaker& CouplingRelay::add_maker(const link::CouplingMade& made) {
    const auto pass_on = [this, made](Descriptor line) {
        std::vector<Descriptor> descriptors;
        descriptors.push_back(std::move(line));
        tell_rank(made, std::move(descriptors));
    };
    return port_.value().makers.try_emplace(made.coupling, job_.node.loop, pass_on).first->second;
}

void CouplingRelay::obey(const ListenForLine& order) {
    if (!is_open(order.made.epoch)) return;
    try {
        const std::string key = io::generate_key();
        const std::string address = order.is_on_one_node ? "127.0.0.1" : job_.node.pieces.value().listening_address();
        job_.send(LineOffered{job_.id, order.made.coupling, add_maker(order.made).listen(address, key), key});
    } catch (const Error& error) {
        job_.send(LineFailed{job_.id, order.made.coupling, error.what()});
    }
}

void CouplingRelay::obey(const DialLine& order) {
    if (!is_open(order.made.epoch)) return;
    add_maker(order.made).dial(order.addresses, order.key, [this, id = order.made.coupling](const std::string& cause) {
        job_.send(LineFailed{job_.id, id, cause});
    });
}

void CouplingRelay::obey(const link::CouplingEnded& ended) {
    if (!is_open(ended.epoch)) return;
    port_.value().makers.erase(ended.coupling);
    tell_rank(ended);
    if (std::ranges::count(open_exchanges(), ended.coupling) > 0) report_exchanges();
}

void CouplingRelay::tell_rank(const Packet& packet, std::vector<Descriptor> descriptors) {
    Port& port = port_.value();
    port.news.send(packet, std::move(descriptors));
    if (!port.news.has_unsent() || port.writable) return;
    port.writable = job_.node.loop.when_writable(port.news.fd(), [&port] {
        port.news.flush();
        if (!port.news.has_unsent()) port.writable.cancel();
    });
}

std::vector<link::CouplingId> CouplingRelay::open_exchanges() const {
    static_assert(sizeof(link::ExchangeTable::value_type) == sizeof(link::CouplingId));
    std::vector<link::CouplingId> table(std::tuple_size_v<link::ExchangeTable>);
    if (!port_ || ::pread(port_->exchanges.get(), table.data(), sizeof(link::ExchangeTable), 0) < 0) return {};
    std::erase(table, 0);
    return table;
}

void CouplingRelay::report_exchanges() {
    const std::vector<link::CouplingId> couplings = open_exchanges();
    if (!couplings.empty()) job_.send(link::ExchangesOpen{.job = job_.id, .couplings = couplings});
}

}  // namespace ductile::agent
