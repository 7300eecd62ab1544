#pragma once

// Finds JSDL's elements however they are spelled, and sees to it that none is passed over in silence.

#include <optional>
#include <string_view>
#include <vector>

#include "jobfile/description.hpp"
#include "jobfile/values.hpp"
#include "jobfile/xml.hpp"
#include "model/size_set.hpp"

namespace ductile::jobfile::jsdl {

enum class Space {
    standard,  ///< Any of JSDL's own, GridSAM's, or none: files mix them up, and their names do not clash.
    extension,
    sweep,
    foreign,
};
Space space_of(const Element& element);
/// Case does not matter.
bool is(const Element& element, std::string_view name, Space space = Space::standard);

std::optional<Word> attribute(const Element& element, std::string_view name);
bool is_true(const Element& element, std::string_view attribute_name);

/// Warns of each attribute below `root` that JSDL does not have, and refuses one that holds its element's value.
void check_attributes(const Element& root, Description& job);

/// The text without white space at its ends, unless xml:space keeps that.
Word word_of(const Element& element);
/// An argument or a variable's value. It keeps its spaces, unless it was put on lines of its own to be readable.
std::string verbatim_text(const Element& element);
bool is_on_own_lines(std::string_view text);

/// Hands out the children of one element.
class Children {
public:
    Children(const Element& parent, Description& job);

    std::vector<const Element*> all(std::string_view name, Space space = Space::standard);
    /// Null when there is none. Throws InputError for two.
    const Element* one(std::string_view name, Space space = Space::standard);
    std::optional<Word> word(std::string_view name, Space space = Space::standard);
    /// For elements that only describe.
    void skip(std::initializer_list<std::string_view> names);

    enum class Unknown { warn, refuse };
    /// Warns of each child that was not asked for, or refuses it where the job would not be the same without it.
    /// `unknown` is for names that JSDL does not have, in JSDL's namespaces.
    void finish(Unknown unknown = Unknown::warn);

private:
    const Element& parent_;
    Description& job_;
    std::vector<const Element*> unread_;
};

// JSDL's RangeValue: a union of intervals of real numbers. The readers throw InputError.

/// The whole numbers in it. Empty for an element without parts, which sets no limit.
SizeSet read_sizes(const Element& range, Description& job);
/// How much to ask for: the least that it allows, or its upper bound where it has no lower one. Nothing for no limit.
std::optional<double> read_amount(const Element& range, Description& job);

/// Nothing for a set with too many gaps to be listed.
std::optional<Element> write_sizes(std::string name, const SizeSet& sizes);

}  // namespace ductile::jobfile::jsdl
