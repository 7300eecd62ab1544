#include "layout/id_brokers.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace ductile::layout {

IdSpace::IdSpace(int64_t lowest, int64_t highest, int64_t total, int ranks)
    : lowest_(static_cast<uint64_t>(lowest)),
      ranks_(static_cast<uint64_t>(ranks)),
      // A sparse table takes three words for an id.
      is_dense_((static_cast<uint64_t>(highest) - lowest_) / 3 < static_cast<uint64_t>(total)) {
    constexpr size_t most_words = size_t{4} << 20;
    constexpr unsigned most_pass_bits = 6;  // Each pass looks at all ids, so beyond this the tables grow instead.
    for (;; ++pass_bits_) {
        // Scrambled keys spread so evenly that chance cannot fill a table with this margin.
        const size_t usual = static_cast<size_t>(total) / ranks_ >> pass_bits_;
        const size_t last_run = address_of(key_of(highest)).number >> run_bits;
        slots_ = is_dense_ ? (last_run + 1) << run_bits : usual + usual / 2 + 4096;
        if (slots_ * (is_dense_ ? 1 : 2) <= most_words || pass_bits_ == most_pass_bits) break;
    }
}

void IdTable::clear() {
    std::ranges::fill(words_, 0);
    claimed_ = 0;
}

void IdTable::claim(size_t word, uint64_t number) {
    if (++claimed_ == slots_) throw Error("too many of its ids have the same hash");
    words_[word + 1] = number;
}

}  // namespace ductile::layout
