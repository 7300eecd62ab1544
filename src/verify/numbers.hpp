#pragma once

// Compares arrays, word by word of 4 bytes. Only saved data may have a type. In other data, two words that differ are
// read as parts of doubles and as floats; whole numbers give neither a likely one, and so must be equal.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "verify/array.hpp"

namespace ductile::verify {

/// Relative to the largest number at the same place of any item.
struct Tolerance {
    double of_doubles = 1e-9;
    double of_floats = 1e-4;
    /// Numbers count as at least this large, for those that should be zero and are only rounding errors.
    double least_scale = 0;
};

/// The parts of an array that differ between undisturbed runs, such as timers, pointers and padding.
class Noise {
public:
    void learn(Array one, Array other);

    bool covers(size_t offset) const;
    /// The share of the array that it covers, from 0 to 1.
    double share() const;
    /// Whether other parts differ, but only in their rounding.
    bool has_rounding() const { return has_rounding_; }

private:
    size_t period_ = 0;  ///< The size of a struct, of which a field is covered in all items or in none; or 0.
    std::vector<bool> words_;
    bool is_total_ = false;
    bool has_rounding_ = false;
};

struct Difference {
    std::string detail;           ///< "at index (3) it is 0.5, and should be 0.25; 7 of 100 items differ"
    double relative = 0;          ///< The largest; infinite where that has no meaning.
    bool is_permutation = false;  ///< The same values, in other places.
    bool has_other_cells = false;
};

/// Bit for bit without a tolerance.
std::optional<Difference> compare(Array expected, Array actual, const Noise& noise, std::optional<Tolerance> tolerance);

/// Whether each field of a value stands still or grows evenly with the step, as a loop variable or the simulated time
/// does. `history` is not empty.
bool counts_steps(const std::map<snapshot::Step, std::string>& history, const Noise& noise);

/// Of its numbers; 0 if it seems to have none.
double largest_number(const Array& array);
/// Of 1 to 8 bytes, as whatever it most likely is.
std::string spell_value(std::string_view bytes);

}  // namespace ductile::verify
