#pragma once

// Who has which ids. Each id has one rank as its broker, which hears where it lies and answers those who want it. To
// bound the brokers' memory this happens in passes, each for a part of the ids.

#include <cstddef>
#include <cstdint>
#include <span>

namespace ductile::layout {

/// Gives each id a key, and by that its pass and its broker. All ranks make the same.
class IdSpace {
public:
    /// `total` counts the ids that are held, on all ranks together.
    IdSpace(int64_t lowest, int64_t highest, int64_t total, int ranks);

    size_t passes() const { return size_t{1} << pass_bits_; }
    /// Different for different ids. Where they fill much of their range, the keys count from 0 in the same order.
    uint64_t key_of(int64_t id) const {
        auto bits = static_cast<uint64_t>(id);
        if (is_dense_) return bits - lowest_;
        bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;  // The finaliser of SplitMix64.
        bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
        return bits ^ (bits >> 31U);
    }
    size_t pass_of(uint64_t key) const { return (key >> run_bits) & (passes() - 1); }

    /// `number` tells the keys of one broker in one pass apart.
    struct Address {
        size_t broker;
        uint64_t number;
    };
    Address address_of(uint64_t key) const {
        const uint64_t run = key >> run_bits >> pass_bits_;
        return {run % ranks_, (run / ranks_) << run_bits | (key & ((1U << run_bits) - 1))};
    }

private:
    friend class IdTable;
    /// Neighbouring keys share their pass and their broker, so that items in order travel together.
    static constexpr unsigned run_bits = 8;

    uint64_t lowest_;
    uint64_t ranks_;
    bool is_dense_;
    unsigned pass_bits_ = 0;
    size_t slots_ = 0;  ///< Of each broker in each pass.
};

/// What one broker knows in one pass: a value other than 0 for each number.
class IdTable {
public:
    static size_t words_for(const IdSpace& space) { return space.slots_ * (space.is_dense_ ? 1 : 2) + 1; }
    /// It uses that many words of the caller's, once it has been cleared.
    IdTable(const IdSpace& space, uint64_t* memory)
        : slots_(space.slots_), is_dense_(space.is_dense_), words_(memory, words_for(space)) {}

    void clear();
    void prefetch(uint64_t number) const { __builtin_prefetch(&words_[first_word(number)]); }
    /// Gives the value that was there before, which then stays; or else 0.
    uint64_t insert(uint64_t number, uint64_t value) {
        const size_t word = word_of(number);
        if (words_[word] != 0) return words_[word];
        if (!is_dense_) claim(word, number);
        words_[word] = value;
        return 0;
    }
    /// 0 where there is none.
    uint64_t find(uint64_t number) const { return words_[word_of(number)]; }

private:
    /// A dense table has the value at its number, and a last word for all that lie beyond. A sparse one is a hash table
    /// of values, each followed by its number.
    size_t first_word(uint64_t number) const {
        if (is_dense_) return number < slots_ ? number : slots_;
        return 2 * ((number * 0x9e3779b97f4a7c15U >> 32U) * slots_ >> 32U);
    }
    size_t word_of(uint64_t number) const {
        size_t word = first_word(number);
        while (!is_dense_ && words_[word] != 0 && words_[word + 1] != number)
            word = word + 2 < 2 * slots_ ? word + 2 : 0;
        return word;
    }
    void claim(size_t word, uint64_t number);

    size_t slots_;
    bool is_dense_;
    size_t claimed_ = 0;
    std::span<uint64_t> words_;
};

}  // namespace ductile::layout
