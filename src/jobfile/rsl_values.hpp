#pragma once

// The forms that the values of RSL's attributes take. Each function throws InputError for another form.

#include <optional>
#include <utility>
#include <vector>

#include "jobfile/rsl_reader.hpp"
#include "jobfile/rsl_syntax.hpp"
#include "jobfile/values.hpp"

namespace ductile::jobfile::rsl {

using Pair = std::pair<Word, Word>;

std::vector<Word> words_of(const Relation& relation);
Word only_word(const Relation& relation);
std::vector<Pair> pairs_of(const Relation& relation);

/// The sizes that all of these comparisons allow, as a setting of `option`. Nothing when there are none.
std::optional<Setting> to_sizes(const std::vector<const Relation*>& relations, const std::string& option);
/// Minutes, or xRSL's "2 days, 12 hours".
double to_seconds(const Word& word);

/// What the attributes of one request mean: a job of one program. Throws InputError.
Description read_request(const std::vector<const Relation*>& relations, Dialect dialect,
                         const Surroundings& surroundings);

}  // namespace ductile::jobfile::rsl
