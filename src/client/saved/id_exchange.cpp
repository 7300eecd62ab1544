#include "client/saved/id_exchange.hpp"

namespace ductile::client {
namespace {

/// How many records ahead memory is asked for. Shuffled ids miss the cache at every step.
constexpr size_t lookahead = 48;

class ItemWalk {
public:
    ItemWalk(std::vector<std::byte*> items, int64_t item_bytes) : items_(std::move(items)), item_bytes_(item_bytes) {}

    int64_t bytes() const { return std::ssize(items_) * item_bytes_; }
    static std::byte* adjacent() { return nullptr; }

    template <class Visit>
    void walk(int64_t bytes, Visit visit) {
        while (bytes > 0) {
            if (next_ + lookahead < items_.size()) {
                __builtin_prefetch(items_[next_ + lookahead]);
                __builtin_prefetch(items_[next_ + lookahead] + item_bytes_ - 1);
            }
            const int64_t length = std::min(item_bytes_ - passed_, bytes);
            visit(items_[next_] + passed_, length);
            bytes -= length;
            passed_ += length;
            if (passed_ < item_bytes_) continue;
            passed_ = 0;
            ++next_;
        }
    }

private:
    std::vector<std::byte*> items_;
    int64_t item_bytes_;
    size_t next_ = 0;
    int64_t passed_ = 0;
};

layout::IdSpace agree_on_space(const MoveGroup& crew, const layout::Cuts& bounds, size_t held) {
    std::vector<int64_t> total{static_cast<int64_t>(held)};
    crew.add_up(total);
    return {bounds.at(0), bounds.at(1), total[0], crew.size()};
}

std::unique_ptr<Buffer> memory_for(const layout::IdSpace& space) {
    std::unique_ptr<Buffer> memory = held_buffer();
    memory->resize(static_cast<int64_t>(layout::IdTable::words_for(space) * sizeof(uint64_t)));
    return memory;
}

}  // namespace

IdExchange::IdExchange(MoveGroup& crew, const layout::Cuts& bounds, std::byte* items, int64_t item_bytes, size_t held,
                       size_t wanted)
    : crew_(crew),
      items_(items),
      item_bytes_(item_bytes),
      space_(agree_on_space(crew, bounds, held)),
      memory_(memory_for(space_)),
      table_(space_, reinterpret_cast<uint64_t*>(memory_->data())),
      notes_(crew.size()),
      numbers_(crew.size()),
      indices_(crew.size()),
      targets_(crew.size()) {
    std::vector<int64_t> most{static_cast<int64_t>(held), static_cast<int64_t>(wanted)};
    crew.take_highest(most);
    held_rounds_ = (most[0] + round_width() - 1) / round_width();
    wanted_rounds_ = (most[1] + round_width() - 1) / round_width();
}

std::optional<std::vector<IdExchange::Copy>> IdExchange::register_notes() {
    Mail<Copy> copies;
    for (const auto& [holder, notes] : crew_.trade(notes_.take())) {
        for (size_t at = 0; at < notes.size(); ++at) {
            if (at + lookahead < notes.size()) table_.prefetch(notes[at + lookahead].number);
            const Location first = table_.insert(notes[at].number, notes[at].location);
            if (first != 0) copies[holder].push_back({index_at(notes[at].location), first});
        }
    }
    std::vector<int64_t> has_any{copies.empty() ? 0 : 1};
    crew_.take_highest(has_any);
    if (has_any[0] == 0) return std::nullopt;
    std::vector<Copy> own;
    for (const auto& entry : crew_.trade(std::move(copies)))
        own.insert(own.end(), entry.second.begin(), entry.second.end());
    return own;
}

Mail<IdExchange::Location> IdExchange::look_up() {
    Mail<uint64_t> questions = crew_.trade(numbers_.take());
    for (auto& [asker, numbers] : questions) {
        for (size_t at = 0; at < numbers.size(); ++at) {
            if (at + lookahead < numbers.size()) table_.prefetch(numbers[at + lookahead]);
            numbers[at] = table_.find(numbers[at]);
        }
    }
    return crew_.trade(std::move(questions));
}

const std::byte* IdExchange::fetch(Arrival arrival, std::vector<bool>* is_sent) {
    std::map<int, ItemWalk> outgoing;
    for (const auto& [asker, indices] : crew_.trade(indices_.take())) {
        std::vector<std::byte*> items(indices.size());
        std::ranges::transform(indices, items.begin(), [this](size_t index) { return items_ + index * item_bytes_; });
        outgoing.try_emplace(asker, std::move(items), item_bytes_);
        if (is_sent == nullptr) continue;
        for (const size_t index : indices) (*is_sent)[index] = true;
    }
    std::map<int, ItemWalk> incoming;
    for (auto& [holder, targets] : targets_.take()) incoming.try_emplace(holder, std::move(targets), item_bytes_);
    return move_walks(crew_, outgoing, incoming, arrival);
}

}  // namespace ductile::client
