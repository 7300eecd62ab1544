#include "core/state/agreement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/state/naming.hpp"

namespace ductile::core {
namespace {

std::string name_nodes(const Context& context, const NodeSet& nodes) {
    const NodeNames names = context.names_of(nodes);
    return name_some({names.begin(), names.end()});
}

void enter(Context& context, Agreement& agreement, Agreement::Step step) {
    agreement.step = step;
    agreement.step_began = context.after({});
    if (step == Agreement::Step::arrive) {
        agreement.held_since = agreement.step_began;
        agreement.awaited = agreement.computing;
        context.send(agreement.nodes, Limit{agreement.job, agreement.round, agreement.calls});
    } else if (step == Agreement::Step::vet) {
        agreement.awaited = agreement.computing;
        context.send(agreement.nodes, Vet{agreement.job, agreement.round, std::exchange(agreement.rooms, {})});
    }
}

}  // namespace

Agreement Agreement::begin(Context& context, JobId job, link::Round round, const NodeSet& nodes) {
    return {job, round, nodes, context.job(job).nodes, nodes, context.after({})};
}

bool Agreement::receive(Context& context, const NodeSet& from, const Packet& packet) {
    if (const auto held = packet.as<Held>(); held && held->round == round) {
        if (step != Step::hold) return true;
        if (!held->error.empty()) obstacle = fmt::format("on {}, {}", name_nodes(context, from), held->error);
        rooms.insert(held->rooms.begin(), held->rooms.end());
        calls = std::max(calls, held->calls);
        awaited -= from;
        if (awaited.empty() && obstacle.empty()) enter(context, *this, Step::arrive);
    } else if (const auto arrived = packet.as<Arrived>(); arrived && arrived->round == round) {
        if (step != Step::arrive && step != Step::gather) return true;
        if (step == Step::arrive) enter(context, *this, Step::gather);
        if (arrived->extent == link::Arrival::node) awaited -= from;
        if (awaited.empty() || arrived->extent == link::Arrival::job) enter(context, *this, Step::vet);
    } else if (const auto vetted = packet.as<Vetted>(); vetted && vetted->round == round) {
        if (step != Step::vet) return true;
        if (!vetted->obstacle.empty()) obstacle = vetted->obstacle;
        awaited -= from;
        if (awaited.empty() && obstacle.empty()) enter(context, *this, Step::reached);
    } else {
        return false;
    }
    return true;
}

std::string Agreement::describe_delay(const Context& context, const std::string& time) const {
    const std::string late = name_nodes(context, awaited);
    switch (step) {
        case Step::hold:
            return fmt::format("no answer from {} within {}", late, time);
        case Step::arrive:
            return "the program did not call ductile_should_resize or ductile_sync within " + time;
        case Step::gather:
            return fmt::format("a rank on {} did not come to call {} of ductile_should_resize within {}", late, call(),
                               time);
        default:
            return fmt::format("the ranks on {} did not finish checking their data within {}", late, time);
    }
}

}  // namespace ductile::core
