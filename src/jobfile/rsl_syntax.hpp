#pragma once

// The grammar of Globus RSL, with its substitutions. What the attributes mean is in rsl_reader.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "jobfile/place.hpp"

namespace ductile::jobfile::rsl {

/// Text with its variables expanded, or a list in parentheses.
struct Value {
    std::string text;
    std::vector<Value> items;
    bool is_list = false;
    Place place;
};

/// `(count >= 4)`.
struct Relation {
    std::string name;      ///< In lower case and without underscores.
    std::string spelling;  ///< Of the name, in the file; cut short for messages.
    std::string operation;
    std::vector<Value> values;
    Place place;
};

/// A relation, or several clauses joined by `&`, `|` or `+`.
struct Clause {
    char joint = 0;  ///< 0 for a relation.
    Relation relation;
    std::vector<Clause> parts;
    Place place;
};

using Variables = std::map<std::string, std::string>;

/// `rsl_substitution` defines variables for what follows it within its request. One that nothing defines is empty,
/// and adds a warning. Throws InputError.
Clause parse(std::string_view text, const Variables& predefined, std::vector<std::string>& warnings);

}  // namespace ductile::jobfile::rsl
