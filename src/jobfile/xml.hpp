#pragma once

// XML as a plain tree. Only xml.cpp sees libxml2.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "jobfile/place.hpp"

namespace ductile::jobfile {

struct Element {
    /// As read, the namespace's URI and the local name. For writing, `name` holds the prefix too.
    std::string space;
    std::string name;
    std::string text;
    std::map<std::string, std::string> attributes;  ///< As read, by their local names.
    std::vector<Element> children;
    Place place;

    /// For writing. The result is valid until the next call.
    Element& add(std::string child_name, std::string child_text = "") {
        return children.emplace_back(Element{.name = std::move(child_name), .text = std::move(child_text)});
    }
};

/// Opens no file and no connection: a DOCTYPE, and with it any entity, is refused. Throws InputError.
Element parse_xml(std::string_view text);
/// Throws InputError for text that XML cannot hold.
std::string write_xml(const Element& root);

}  // namespace ductile::jobfile
