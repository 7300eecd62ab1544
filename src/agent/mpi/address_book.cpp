#include "agent/mpi/address_book.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace ductile::agent {
namespace {

constexpr int ticks_between_repeats = 8;

bool is_repeat_due(int ticks) { return ticks == 2 || ticks == 4 || ticks % ticks_between_repeats == 0; }

}  // namespace

AddressBook::AddressBook(Surroundings surroundings, std::string world, std::vector<NodeId> nodes, OnFailure on_failure)
    : around_(std::move(surroundings)),
      world_(std::move(world)),
      nodes_(std::move(nodes)),
      on_failure_(std::move(on_failure)),
      own_{.node = around_.self} {}

void AddressBook::leave(const std::string& more) {
    own_.data += more;
    ++own_.fences;
}

void AddressBook::pass_fence() {
    ++passed_fences_;
    asked_since_fence_ = 0;
}

void AddressBook::fetch(int node, OnFetched done) {
    const NodeId id = nodes_.at(static_cast<size_t>(node));
    if (const NodeAddresses& known = fetched_[id]; known.fences >= passed_fences_) return done(known.data);
    const auto [question, is_new] = questions_.try_emplace(id);
    question->second.waiting.push_back(std::move(done));
    if (!is_new) return;
    keep_ticking();
    if (++asked_since_fence_ > 2 * around_.fan_out) collect(passed_fences_);
    if (!open_collections_.contains(passed_fences_)) ask(id);
}

void AddressBook::close() {
    on_failure_ = nullptr;
    questions_.clear();
    fetched_.clear();
}

void AddressBook::handle(const AddressesWanted& wanted) const {
    around_.tell(wanted.asker, AddressesGiven{around_.job, world_, own_});
}

bool AddressBook::finish_fence(const FenceData& fence) {
    const auto entry = fences_.extract(fence.tag);
    if (entry) entry.mapped()(fence.data);
    return !entry.empty();
}

void AddressBook::ask(NodeId node) const { around_.tell(node, AddressesWanted{around_.job, world_, around_.self}); }

void AddressBook::take(NodeAddresses addresses) {
    if (is_closed()) return;
    const NodeId node = addresses.node;
    NodeAddresses& known = fetched_[node];
    if (addresses.fences > known.fences) known = std::move(addresses);
    if (known.fences < passed_fences_) return;
    if (const auto question = questions_.extract(node)) {
        for (const OnFetched& done : question.mapped().waiting) done(known.data);
    }
}

void AddressBook::give_up(NodeId node, const std::string& cause) {
    if (questions_.erase(node) > 0) on_failure_(number_of(node), cause);
}

void AddressBook::collect(int fences) {
    if (!collections_.insert(fences).second) return;
    open_collections_[fences] = 0;
    keep_ticking();
    spread_call(fences);

    FenceData part{.job = around_.job,
                   .tag = fmt::format("{} addresses {}", world_, fences),
                   .parties = static_cast<int>(nodes_.size())};
    binary::write(part.data, own_);
    fences_[part.tag] = [this, fences](std::string_view parts) {
        open_collections_.erase(fences);
        while (!parts.empty()) take(binary::read<NodeAddresses>(parts));
    };
    around_.send(part);
}

void AddressBook::spread_call(int fences) const {
    const Packet call = AddressesCollected{around_.job, world_, fences};
    const auto own = static_cast<size_t>(number_of(around_.self));
    const auto width = static_cast<size_t>(around_.fan_out);
    if (own > 0) around_.tell(nodes_[(own - 1) / width], call);
    for (size_t child = own * width + 1; child <= (own + 1) * width && child < nodes_.size(); ++child) {
        around_.tell(nodes_[child], call);
    }
}

// A fence of one party comes straight back, but not while the coordinator is away or this node is cut off from it.
void AddressBook::test_patience(NodeId node, Question& question) {
    if (std::exchange(question.awaits_echo, true)) return;
    const FenceData echo{
        .job = around_.job, .tag = fmt::format("{} echo {} to {}", world_, ++echoes_, around_.self), .parties = 1};
    fences_[echo.tag] = [this, node](const std::string& /*parts*/) {
        const auto open = questions_.find(node);
        if (open == questions_.end()) return;
        open->second.awaits_echo = false;
        open->second.unanswered += ticks_between_repeats * around_.tick;
        if (open->second.unanswered < around_.patience) return;
        give_up(node, "its agent has not answered for " + format_duration(open->second.unanswered));
    };
    around_.send(echo);
}

void AddressBook::keep_ticking() {
    if (!ticking_) ticking_ = around_.loop.every(around_.tick, [this] { tick(); });
}

void AddressBook::tick() {
    for (auto& [node, question] : questions_) {
        if (is_repeat_due(++question.ticks)) ask(node);
        if (question.ticks % ticks_between_repeats == 0) test_patience(node, question);
    }
    for (auto& [fences, ticks] : open_collections_) {
        if (is_repeat_due(++ticks)) spread_call(fences);
    }
    if (questions_.empty() && open_collections_.empty()) ticking_.cancel();
}

int AddressBook::number_of(NodeId node) const {
    return static_cast<int>(std::ranges::find(nodes_, node) - nodes_.begin());
}

}  // namespace ductile::agent
