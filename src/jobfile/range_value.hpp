#pragma once

// JSDL's RangeValue: a union of intervals of real numbers. The readers throw InputError.

#include <optional>

#include "jobfile/description.hpp"
#include "jobfile/xml.hpp"
#include "model/size_set.hpp"

namespace ductile::jobfile::jsdl {

/// The whole numbers in it. Empty for an element without parts, which sets no limit.
SizeSet read_sizes(const Element& range, Description& job);
/// How much to ask for: the least that it allows, or its upper bound where it has no lower one. Nothing for no limit.
std::optional<double> read_amount(const Element& range, Description& job);

/// Nothing for a set with too many gaps to be listed.
std::optional<Element> write_sizes(std::string name, const SizeSet& sizes);

}  // namespace ductile::jobfile::jsdl
