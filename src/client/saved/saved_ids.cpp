// Each id has a broker, by its hash, which hears who holds it and who wants it, and tells both. The items then go
// straight from one to the other. This happens in passes, each for a part of the ids, to bound the memory that it
// takes.

#include "client/saved/saved_ids.hpp"

#include <bit>

#include "base/error.hpp"
#include "client/saved/walks.hpp"

namespace ductile::client {
namespace {

/// Few enough for a broker's table to stay in the cache.
constexpr int64_t ids_in_a_pass = int64_t{1} << 16;
constexpr int64_t most_passes = 256;

/// The finaliser of SplitMix64.
uint64_t scramble(uint64_t bits) {
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
}

/// Neighbouring ids share their pass and their broker, so that items in order travel together.
uint64_t hash_of_run(int64_t id) { return scramble(static_cast<uint64_t>(id) >> 8U); }
size_t pass_of(int64_t id, size_t passes) { return (hash_of_run(id) >> 32U) * passes >> 32U; }
size_t broker_of(int64_t id, size_t ranks) { return (hash_of_run(id) & UINT32_MAX) * ranks >> 32U; }

/// Addresses mean something only to the rank that they come from and go back to.
struct IdNote {
    int64_t id;
    std::byte* address;
};
struct IdPair {
    std::byte* address;
    int peer;  ///< `no_rank` for a second copy, which is not needed.
};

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

/// Items with ids, sorted into passes by one byte each.
class PassList {
public:
    PassList(std::byte* items, int64_t item_bytes, size_t count, const auto& id_at, size_t passes)
        : items_(items), item_bytes_(item_bytes), passes_(count) {
        for (size_t at = 0; at < count; ++at) passes_[at] = static_cast<char>(pass_of(id_at(at), passes));
    }

    void post(size_t pass, const auto& id_at, size_t ranks, Pigeonholes<IdNote>& notes) const {
        const std::string_view all(passes_.data(), passes_.size());
        std::vector<size_t> found;
        for (size_t at = 0; (at = all.find(static_cast<char>(pass), at)) != std::string_view::npos; ++at) {
            found.push_back(at);
        }
        // Apart from the branches, so that the ids' cache misses overlap.
        std::vector<int64_t> ids(found.size());
        std::ranges::transform(found, ids.begin(), id_at);
        for (size_t at = 0; at < found.size(); ++at) {
            notes.add(broker_of(ids[at], ranks), {ids[at], items_ + static_cast<int64_t>(found[at]) * item_bytes_});
        }
    }

private:
    std::byte* items_;
    int64_t item_bytes_;
    std::vector<char> passes_;
};

/// Who holds the ids of one broker in one pass.
class Holders {
public:
    struct Holder {
        int64_t id = 0;
        std::byte* address = nullptr;  ///< Null where nobody holds it.
        int rank = 0;
    };

    /// Calls `repeated(first, rank, note)` for each further copy.
    void fill(const Mail<IdNote>& puts, const auto& repeated) {
        size_t count = 0;
        for (const auto& entry : puts) count += entry.second.size();
        slots_.assign(std::bit_ceil(count + count / 2 + 1), 0);
        holders_.assign(1, {});
        for (const auto& [rank, notes] : puts) {
            for (const IdNote& note : notes) {
                uint32_t& slot = slot_of(note.id);
                if (slot != 0) {
                    repeated(holders_[slot], rank, note);
                    continue;
                }
                slot = static_cast<uint32_t>(holders_.size());
                holders_.push_back({note.id, note.address, rank});
            }
        }
    }

    const Holder& find(int64_t id) { return holders_[slot_of(id)]; }

private:
    uint32_t& slot_of(int64_t id) {
        const size_t mask = slots_.size() - 1;
        size_t at = scramble(static_cast<uint64_t>(id)) & mask;
        while (slots_[at] != 0 && holders_[slots_[at]].id != id) at = (at + 1) & mask;
        return slots_[at];
    }

    std::vector<uint32_t> slots_;
    std::vector<Holder> holders_;  ///< The first stands for nobody.
};

class ItemWalk {
public:
    ItemWalk(std::vector<std::byte*> items, int64_t item_bytes) : items_(std::move(items)), item_bytes_(item_bytes) {}

    int64_t bytes() const { return std::ssize(items_) * item_bytes_; }
    static std::byte* adjacent() { return nullptr; }

    template <class Visit>
    void walk(int64_t bytes, Visit visit) {
        constexpr size_t ahead = 16;
        while (bytes > 0) {
            if (next_ + ahead < items_.size()) {
                __builtin_prefetch(items_[next_ + ahead]);
                __builtin_prefetch(items_[next_ + ahead] + item_bytes_ - 1);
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

/// The pairs that this rank makes as a broker, and the moves that follow from all brokers' pairs.
class IdPairs {
public:
    IdPairs(MoveGroup& crew, int64_t item_bytes)
        : crew_(crew), item_bytes_(item_bytes), sources_(crew.size()), targets_(crew.size()), by_peer_(crew.size()) {}

    void add(const Holders::Holder& source, int rank, const IdNote& target) {
        sources_.add(source.rank, {source.address, rank});
        targets_.add(rank, {target.address, source.rank});
    }
    void add_spare(int rank, const IdNote& copy) { sources_.add(rank, {copy.address, layout::no_rank}); }

    /// Collective. Calls `spent(address)` for each item of this rank that is sent or spare.
    const std::byte* move(Arrival arrival, const auto& spent) {
        std::map<int, ItemWalk> outgoing = walks_of(sources_, spent);
        std::map<int, ItemWalk> incoming = walks_of(targets_, [](const std::byte* /*address*/) {});
        return move_walks(crew_, outgoing, incoming, arrival);
    }

private:
    std::map<int, ItemWalk> walks_of(Pigeonholes<IdPair>& pairs, const auto& visit) {
        for (const auto& entry : crew_.trade(pairs.take())) {
            for (const IdPair& pair : entry.second) {
                visit(pair.address);
                if (pair.peer != layout::no_rank) by_peer_.add(pair.peer, pair.address);
            }
        }
        std::map<int, ItemWalk> walks;
        for (auto& [peer, items] : by_peer_.take()) walks.try_emplace(peer, std::move(items), item_bytes_);
        return walks;
    }

    MoveGroup& crew_;
    int64_t item_bytes_;
    Pigeonholes<IdPair> sources_;
    Pigeonholes<IdPair> targets_;
    Pigeonholes<std::byte*> by_peer_;
};

/// Collective. `own` is how many ids this rank has to tell of.
size_t agree_on_passes(const MoveGroup& crew, size_t own) {
    std::vector<int64_t> most{static_cast<int64_t>(own)};
    crew.take_highest(most);
    return static_cast<size_t>(std::min(most[0] / ids_in_a_pass + 1, most_passes));
}

auto ids_of(const SavedIds::Get& get) {
    return [&get](size_t at) {
        return static_cast<int64_t>((get.upper.empty() ? 0 : uint64_t{get.upper[at]} << 32U) | get.lower[at]);
    };
}

}  // namespace

void SavedIds::put(const std::byte* items, std::span<const int64_t> ids) {
    if (ids.empty()) return;
    append_cells(std::ssize(ids) * shape().item_bytes, [&items](std::span<std::byte> room) {
        std::memcpy(room.data(), std::exchange(items, items + room.size()), room.size());
    });
    append_index(ids);
    const auto [lowest, highest] = std::ranges::minmax(ids);
    widen(0, lowest, highest);
}

void SavedIds::get(std::byte* items, std::span<const int64_t> ids) {
    const auto halves = [ids](unsigned shift) {
        std::vector<uint32_t> bits(ids.size());
        std::ranges::transform(ids, bits.begin(), [shift](uint64_t id) { return static_cast<uint32_t>(id >> shift); });
        return bits;
    };
    const bool is_wide = std::ranges::any_of(ids, [](uint64_t id) { return id > UINT32_MAX; });
    gets_.push_back({items, halves(0), is_wide ? halves(32) : std::vector<uint32_t>{}});
}

Saved::IndexCut SavedIds::cut_index(std::span<const std::byte> index, const std::vector<layout::Portion>& cells) const {
    IndexCut cut{.portions = cells};
    int64_t total = 0;
    for (layout::Portion& portion : cut.portions) {
        total += portion.bytes = portion.bytes / shape().item_bytes * int64_t{sizeof(int64_t)};
    }
    if (total != std::ssize(index)) throw Error("its ids do not go with its items");
    return cut;
}

std::string SavedIds::check_copies(MoveGroup& crew) {
    const int64_t item_bytes = shape().item_bytes;
    const auto held_id = [ids = ids()](size_t at) { return ids[at]; };
    const size_t passes = agree_on_passes(crew, ids().size());
    const PassList held(data().data(), item_bytes, ids().size(), held_id, passes);
    Pigeonholes<IdNote> notes(crew.size());
    Holders holders;
    IdPairs pairs(crew, item_bytes);
    std::string complaint;
    for (size_t pass = 0; pass < passes; ++pass) {
        held.post(pass, held_id, crew.size(), notes);
        holders.fill(crew.trade(notes.take()),
                     [&](const auto& first, int rank, const IdNote& copy) { pairs.add(first, rank, copy); });
        const std::byte* const difference = pairs.move(Arrival::compare, [](const std::byte* /*address*/) {});
        if (difference == nullptr || !complaint.empty()) continue;
        complaint = "the id " + std::to_string(held_id((difference - data().data()) / item_bytes)) +
                    " is put twice with different values, once by " + crew.own_name() +
                    "; ids must be global, and each rank should put only the items that it owns";
    }
    return complaint;
}

std::string SavedIds::load(MoveGroup& crew) {
    const int64_t item_bytes = shape().item_bytes;
    const auto held_id = [ids = ids()](size_t at) { return ids[at]; };
    size_t asked = 0;
    for (const Get& get : gets_) asked += get.lower.size();
    const size_t passes = agree_on_passes(crew, std::max(ids().size(), asked));
    const PassList held(data().data(), item_bytes, ids().size(), held_id, passes);
    std::vector<PassList> wanted;
    wanted.reserve(gets_.size());
    for (const Get& get : gets_) wanted.emplace_back(get.items, item_bytes, get.lower.size(), ids_of(get), passes);

    is_loaded_.resize(ids().size());
    const auto mark = [&, items = data().data()](const std::byte* item) {
        is_loaded_[(item - items) / item_bytes] = true;
    };
    Pigeonholes<IdNote> notes(crew.size());
    Holders holders;
    IdPairs pairs(crew, item_bytes);
    std::string complaint;
    for (size_t pass = 0; pass < passes; ++pass) {
        held.post(pass, held_id, crew.size(), notes);
        holders.fill(crew.trade(notes.take()),
                     [&](const auto& /*first*/, int rank, const IdNote& copy) { pairs.add_spare(rank, copy); });
        for (size_t get = 0; get < gets_.size(); ++get) wanted[get].post(pass, ids_of(gets_[get]), crew.size(), notes);
        for (const auto& [rank, requests] : crew.trade(notes.take())) {
            for (const IdNote& request : requests) {
                if (const Holders::Holder& holder = holders.find(request.id); holder.address != nullptr) {
                    pairs.add(holder, rank, request);
                } else if (complaint.empty()) {
                    complaint =
                        crew.name_of(rank) + " asks for the id " + std::to_string(request.id) + ", which was never put";
                }
            }
        }
        pairs.move(Arrival::store, mark);
    }
    return complaint;
}

std::string SavedIds::left_over() const {
    const auto first = std::ranges::find(is_loaded_, false);
    return first == is_loaded_.end() ? "" : "the id " + std::to_string(ids()[first - is_loaded_.begin()]);
}

}  // namespace ductile::client
