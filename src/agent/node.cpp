#include "agent/node.hpp"

#include "base/error.hpp"
#include "io/child.hpp"

namespace ductile::agent {

void Node::forget_job(JobId job) {
    if (binder_) binder_->remove_job(job);
    if (gpus_) gpus_->release_job(job);
}

void Node::release_cpus(JobId job, const Seat& seat) {
    if (binder_) binder_->remove({job, seat.identity()}, seat.member);
}

Hardware Node::hardware() try { return binder().topology().hardware(); } catch (const Error&) {
    return {};
}

GpuClaims& Node::gpus() {
    if (!gpus_) gpus_.emplace(find_gpus(to_variables(io::current_environment())), reserve_on_host);
    return *gpus_;
}

Binder& Node::binder() {
    if (!binder_) binder_.emplace(Topology::load());
    return *binder_;
}

pmi::PmixServer& Node::pmix() {
    if (!pmix_) {
        pmix_.emplace(
            name, Scratch::parent, [this] { loop.post([this] { pmix().deliver(); }); },
            [this](const auto& target, auto done) { fetch(target, std::move(done)); },
            [this](const std::string& world, const std::string& cause) { drop_job_(job_of_world(world), cause); });
    }
    return *pmix_;
}

pmi::Layout layout_of(const std::string& world, const Seats& seats, const std::string& here, int universe) {
    std::vector<pmi::Layout::Rank> ranks;
    for (const Seat& seat : seats) {
        if (!ranks.empty() && ranks.back().app == seat.group && ranks.back().node == seat.node) {
            ++ranks.back().count;
        } else {
            ranks.push_back({.node = seat.node, .app = seat.group});
        }
    }
    return {world, ranks, here, universe};
}

CallId Node::expect_answer(std::function<void(const CallAnswered&)> on_answer) {
    // An exception belongs to the job that has asked.
    const auto kept = std::make_shared<CallAnswered>();
    const io::Callback pass = loop.keep_confined([kept, on_answer = std::move(on_answer)] { on_answer(*kept); });
    calls_[++last_call_] = [kept, pass](const CallAnswered& answer) {
        *kept = answer;
        pass();
    };
    return last_call_;
}

void Node::handle(const CallAnswered& answer) {
    if (const auto call = calls_.extract(answer.call)) call.mapped()(answer);
}

void Node::fetch(const pmi::Outside::Participant& target, pmi::PmixServer::OnFetched done) {
    const CallId call = expect_answer([this, world = target.world, done = std::move(done)](const CallAnswered& answer) {
        done(answer.succeeded ? std::optional(layout_of(world, answer.seats, name, 0)) : std::nullopt, answer.text);
    });
    send(RankSought{.job = job_of_world(target.world), .call = call, .world = target.world, .rank = target.rank});
}

void Node::handle(const RankSought& sought) {
    const auto answer = [this, job = sought.job, call = sought.call](const std::optional<std::string>& data) {
        send(RankExported{.job = job, .call = call, .data = data});
    };
    pmix_ ? pmix_->export_rank(sought.world, sought.rank.value_or(0), answer) : answer(std::nullopt);
}

void Node::handle(const ForgetWorld& forget) {
    if (pmix_) pmix_->forget_remote(forget.world);
}

}  // namespace ductile::agent
