#pragma once

// The talk between those who hold items with ids, their brokers, and those who want them. The items themselves go
// straight from holder to asker. It happens in rounds, each for a few ids, so that little memory is needed.

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "client/data/move_group.hpp"
#include "client/saved/walks.hpp"
#include "layout/id_brokers.hpp"

namespace ductile::client {

/// Mail that is quick to add to.
template <class Record>
class Pigeonholes {
public:
    explicit Pigeonholes(int ranks) : holes_(static_cast<size_t>(ranks)) {}
    void add(size_t rank, Record record) { holes_[rank].push_back(record); }

    Mail<Record> take() {
        Mail<Record> mail;
        for (int rank = 0; rank < std::ssize(holes_); ++rank) {
            if (holes_[rank].empty()) continue;
            const size_t usual = holes_[rank].size();
            mail.emplace(rank, std::exchange(holes_[rank], {}));
            holes_[rank].reserve(usual + usual / 8);
        }
        return mail;
    }

private:
    std::vector<std::vector<Record>> holes_;
};

/// All calls are collective, but for the two `want`.
class IdExchange {
public:
    /// Which item of which rank; never 0.
    using Location = uint64_t;
    /// An item of this rank whose id has been heard of before.
    struct Copy {
        size_t index;
        Location first;
    };

    /// `items` are the `held` that this rank has. It will ask for `wanted` ids.
    IdExchange(MoveGroup& crew, const layout::Cuts& bounds, std::byte* items, int64_t item_bytes, size_t held,
               size_t wanted);

    size_t passes() const { return space_.passes(); }

    /// Begins a pass, and tells the brokers where its ids lie. After each round it calls `repeated(copies)`, on all
    /// ranks or none.
    template <class Ids, class Repeated>
    void begin_pass(size_t pass, const Ids& held, Repeated repeated) {
        pass_ = pass;
        table_.clear();
        for (size_t round = 0; round < held_rounds_; ++round) {
            select(held, round, [this](size_t index, layout::IdSpace::Address address) {
                notes_.add(address.broker, {address.number, (index + 1) << rank_bits | crew_.rank()});
            });
            if (const auto copies = register_notes()) repeated(*copies);
        }
    }

    /// Fills `target(index)` with the item of each id of this pass, calls `missing(index)` where there is none, and
    /// marks the items that this rank has sent in `is_sent`.
    template <class Ids, class Target, class Missing>
    void load(const Ids& wanted, Target target, Missing missing, std::vector<bool>& is_sent) {
        for (size_t round = 0; round < wanted_rounds_; ++round) {
            select(wanted, round, [this](size_t index, layout::IdSpace::Address address) {
                numbers_.add(address.broker, address.number);
                indices_.add(address.broker, index);
            });
            const Mail<size_t> indices = indices_.take();
            for (const auto& [broker, locations] : look_up()) {
                auto index = indices.at(broker).begin();
                for (const Location location : locations) {
                    location == 0 ? missing(*index) : want(location, target(*index));
                    ++index;
                }
            }
            fetch(Arrival::store, &is_sent);
        }
    }

    void want(Location location, std::byte* target) {
        const size_t holder = location & ((1U << rank_bits) - 1);
        indices_.add(holder, index_at(location));
        targets_.add(holder, target);
    }
    /// Moves what is wanted, and gives what `move_walks` does. `is_sent` may be null.
    const std::byte* fetch(Arrival arrival, std::vector<bool>* is_sent);

private:
    static constexpr unsigned rank_bits = 24;
    /// Few enough for a round's lists to stay in the cache.
    static constexpr size_t ids_in_a_round = size_t{1} << 15;

    struct Note {
        uint64_t number;
        Location location;
    };

    static size_t index_at(Location location) { return (location >> rank_bits) - 1; }
    size_t round_width() const { return ids_in_a_round * passes(); }

    /// Calls `visit(index, address)` for the ids of this pass in one round's stretch of `ids`.
    template <class Ids, class Visit>
    void select(const Ids& ids, size_t round, Visit visit) {
        const layout::IdSpace space = space_;
        const size_t pass = pass_;
        const size_t end = std::min(ids.size(), (round + 1) * round_width());
        std::array<size_t, 1024> found;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled before it is read
        for (size_t index = round * round_width(); index < end;) {
            size_t* next = found.data();
            // Without a branch, which would mostly be mispredicted.
            for (const size_t stop = std::min(end, index + found.size()); index < stop; ++index) {
                *next = index;
                next += space.pass_of(space.key_of(ids[index])) == pass ? 1 : 0;
            }
            for (const size_t own : std::span(found.data(), next)) visit(own, space.address_of(space.key_of(ids[own])));
        }
    }

    /// Nothing if no rank has any.
    std::optional<std::vector<Copy>> register_notes();
    /// By broker, in the order of the questions.
    Mail<Location> look_up();

    MoveGroup& crew_;
    std::byte* items_;
    int64_t item_bytes_;
    layout::IdSpace space_;
    std::unique_ptr<Buffer> memory_;  ///< The table's, which gets huge pages this way.
    layout::IdTable table_;
    size_t held_rounds_ = 0;
    size_t wanted_rounds_ = 0;
    size_t pass_ = 0;
    Pigeonholes<Note> notes_;
    Pigeonholes<uint64_t> numbers_;
    Pigeonholes<size_t> indices_;
    Pigeonholes<std::byte*> targets_;
};

}  // namespace ductile::client
