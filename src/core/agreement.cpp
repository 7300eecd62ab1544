#include "core/agreement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "core/naming.hpp"
#include "model/resize_messages.hpp"

namespace ductile::core {

Agreement::Agreement(Context& context, JobId job, int round, NodeNames nodes, NodeNames computing)
    : job_(job), round_(round), nodes_(std::move(nodes)), computing_(std::move(computing)), awaited_(nodes_) {
    enter(context, Step::hold);
}

void Agreement::enter(Context& context, Step step) {
    step_ = step;
    step_began_ = context.after({});
    if (step == Step::arrive) {
        held_ = step_began_;
        awaited_ = computing_;
        context.send(nodes_, Limit{job_, round_, calls_});
    } else if (step == Step::vet) {
        awaited_ = computing_;
        context.send(nodes_, Vet{job_, round_, std::exchange(rooms_, {})});
    }
}

bool Agreement::receive(Context& context, const std::string& node, const Packet& packet) {
    if (const auto held = packet.as<Held>(); held && held->round == round_) {
        if (step_ != Step::hold) return true;
        if (!held->error.empty()) obstacle_ = fmt::format("on {}, {}", node, held->error);
        if (held->room) rooms_.push_back(*held->room);
        calls_ = std::max(calls_, held->calls);
        awaited_.erase(node);
        if (awaited_.empty() && obstacle_.empty()) enter(context, Step::arrive);
    } else if (const auto arrived = packet.as<Arrived>(); arrived && arrived->round == round_) {
        if (step_ != Step::arrive && step_ != Step::gather) return true;
        if (step_ == Step::arrive) enter(context, Step::gather);
        if (arrived->extent == Arrival::node) awaited_.erase(node);
        if (awaited_.empty() || arrived->extent == Arrival::job) enter(context, Step::vet);
    } else if (const auto vetted = packet.as<Vetted>(); vetted && vetted->round == round_) {
        if (step_ != Step::vet) return true;
        if (!vetted->obstacle.empty()) obstacle_ = vetted->obstacle;
        awaited_.erase(node);
        if (awaited_.empty() && obstacle_.empty()) enter(context, Step::reached);
    } else {
        return false;
    }
    return true;
}

std::string Agreement::describe_delay(const std::string& time) const {
    const std::string late = name_some({awaited_.begin(), awaited_.end()});
    switch (step_) {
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
