#include "jobfile/xml.hpp"

#include <fmt/core.h>
#include <libxml/chvalid.h>
#include <libxml/parser.h>
#include <libxml/parserInternals.h>
#include <libxml/tree.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>

#include "base/text.hpp"

namespace ductile::jobfile {
namespace {

std::string_view view(const xmlChar* first, const xmlChar* last) {
    return {reinterpret_cast<const char*>(first), static_cast<size_t>(last - first)};
}
std::string to_string(const xmlChar* text) { return text == nullptr ? "" : reinterpret_cast<const char*>(text); }
int count_characters(std::string_view text) { return static_cast<int>(std::ranges::count_if(text, starts_character)); }

/// Takes libxml2's events. No exception may pass through the library, so the first fault is kept for later.
struct TreeBuilder {
    xmlParserCtxt* parser = nullptr;
    std::vector<Element> open{1};  ///< The document, and the elements that have begun.
    std::optional<std::string> fault;

    static TreeBuilder& of(void* context) { return *static_cast<TreeBuilder*>(context); }

    void stop(Place place, const std::string& cause) {
        if (!fault) fault = at(place, cause);
        xmlStopParser(parser);
    }

    /// The parser stands at the end of a tag, and people look for its start.
    Place start_of_tag() const {
        const xmlParserInput& input = *parser->input;
        const std::string_view read = view(input.base, input.cur);
        const size_t start = read.rfind('<');
        if (start == std::string_view::npos) return {input.line, input.col};
        const std::string_view tag = read.substr(start);
        const auto breaks = static_cast<int>(std::ranges::count(tag, '\n'));
        if (breaks == 0) return {input.line, std::max(1, input.col - count_characters(tag))};
        const std::string_view before = read.substr(0, start);
        std::string_view indent = before.substr(before.rfind('\n') + 1);
        if (indent.starts_with(byte_order_mark)) indent.remove_prefix(byte_order_mark.size());
        return {input.line - breaks, count_characters(indent) + 1};
    }
};

void on_start(void* context, const xmlChar* name, const xmlChar* /*prefix*/, const xmlChar* space, int /*bindings*/,
              const xmlChar** /*namespaces*/, int attribute_count, int /*defaulted*/, const xmlChar** attributes) {
    TreeBuilder& tree = TreeBuilder::of(context);
    // Every element has a copy, and none that we know is that long.
    constexpr size_t most_space_bytes = 256;
    const char* const uri = space == nullptr ? "" : reinterpret_cast<const char*>(space);
    Element element{.space = std::string(uri, ::strnlen(uri, most_space_bytes)),
                    .name = to_string(name),
                    .place = tree.start_of_tag()};
    if (tree.open.size() > max_nesting) {
        return tree.stop(element.place, fmt::format("elements are nested more than {} deep", max_nesting));
    }
    // Each attribute comes as its name, prefix, namespace, and the two ends of its value.
    for (int index = 0; index < attribute_count; ++index, attributes += 5) {
        element.attributes[to_string(attributes[0])] = view(attributes[3], attributes[4]);
    }
    tree.open.push_back(std::move(element));
}

void on_end(void* context, const xmlChar* /*name*/, const xmlChar* /*prefix*/, const xmlChar* /*space*/) {
    std::vector<Element>& open = TreeBuilder::of(context).open;
    if (open.size() < 2) return;
    open[open.size() - 2].children.push_back(std::move(open.back()));
    open.pop_back();
}

void on_text(void* context, const xmlChar* text, int length) {
    TreeBuilder::of(context).open.back().text += view(text, text + length);
}

void on_doctype(void* context, const xmlChar* /*name*/, const xmlChar* /*public_id*/, const xmlChar* /*system_id*/) {
    TreeBuilder& tree = TreeBuilder::of(context);
    tree.stop(tree.start_of_tag(), "a DOCTYPE is refused, since its entities could read other files; remove it");
}

/// The error is const from libxml2 2.12 on.
template <class XmlError>
void on_error(void* context, XmlError* error) {
    TreeBuilder& tree = TreeBuilder::of(context);
    if (error->level < XML_ERR_ERROR || tree.fault) return;
    std::string cause(trim(error->message == nullptr ? "" : error->message));
    std::ranges::replace(cause, '\n', ' ');
    tree.fault = at({std::max(error->line, 1), std::max(error->int2, 1)}, "this is not well-formed XML: " + cause);
}

/// libxml2 compares each attribute of an element with all the others, before it tells us of any.
void limit_attributes(std::string_view text) {
    Place here;
    Place tag;
    bool is_in_tag = false;
    char quote = 0;
    size_t attributes = 0;
    for (const char& letter : text) {
        if (letter == '<') {
            tag = here;
            is_in_tag = !text.substr(static_cast<size_t>(&letter - text.data())).starts_with("<!");
            quote = 0;
            attributes = 0;
        } else if (quote != 0) {
            if (letter == quote) quote = 0;
        } else if (letter == '>') {
            is_in_tag = false;
        } else if (is_in_tag && (letter == '"' || letter == '\'')) {
            quote = letter;
            if (++attributes > max_attributes)
                refuse(tag, fmt::format("this tag has more than {} attributes", max_attributes));
        }
        here = letter == '\n' ? Place{here.line + 1, 1}
                              : Place{here.line, here.column + (starts_character(letter) ? 1 : 0)};
    }
}

/// libxml2 would write what no parser reads back.
const xmlChar* checked(const std::string& text) {
    const auto* const bytes = reinterpret_cast<const xmlChar*>(text.c_str());
    for (size_t done = 0; done < text.size();) {
        int length = static_cast<int>(text.size() - done);
        const int character = xmlGetUTF8Char(bytes + done, &length);
        if (character < 0 || !xmlIsCharQ(character)) {
            throw InputError(
                fmt::format("XML cannot hold the byte {:#04x} after '{}'", bytes[done], text.substr(0, done)));
        }
        done += static_cast<size_t>(length);
    }
    return bytes;
}

void fill(xmlNode* node, const Element& element) {
    for (const auto& [name, value] : element.attributes) xmlNewProp(node, checked(name), checked(value));
    if (!element.text.empty()) xmlAddChild(node, xmlNewText(checked(element.text)));
    for (const Element& child : element.children) fill(xmlNewChild(node, nullptr, checked(child.name), nullptr), child);
}

}  // namespace

Element parse_xml(std::string_view text) {
    limit_attributes(text);
    const std::unique_ptr<xmlParserCtxt, decltype(&xmlFreeParserCtxt)> parser(
        xmlCreateMemoryParserCtxt(text.data(), static_cast<int>(text.size())), xmlFreeParserCtxt);
    if (!parser) refuse({}, "the file is empty");
    TreeBuilder tree{.parser = parser.get()};
    // NOENT is for `&amp;` in attributes. With these handlers no other entity can be declared or loaded.
    xmlCtxtUseOptions(parser.get(), XML_PARSE_NONET | XML_PARSE_NOENT);
    xmlSAXHandler& handlers = *parser->sax = {};
    handlers.initialized = XML_SAX2_MAGIC;
    handlers.startElementNs = on_start;
    handlers.endElementNs = on_end;
    handlers.characters = handlers.ignorableWhitespace = handlers.cdataBlock = on_text;
    handlers.internalSubset = on_doctype;
    handlers.serror = on_error;
    parser->userData = &tree;
    // Faults of the encoding are reported apart from any parser.
    xmlSetStructuredErrorFunc(&tree, on_error);
    xmlParseDocument(parser.get());
    xmlSetStructuredErrorFunc(nullptr, nullptr);
    if (tree.fault) throw InputError(*tree.fault);
    if (tree.open.front().children.empty()) refuse({}, "this is not well-formed XML: it has no element");
    return std::move(tree.open.front().children.front());
}

std::string write_xml(const Element& root) {
    const std::unique_ptr<xmlDoc, decltype(&xmlFreeDoc)> document(xmlNewDoc(nullptr), xmlFreeDoc);
    xmlNode* const top = xmlNewDocNode(document.get(), nullptr, checked(root.name), nullptr);
    xmlDocSetRootElement(document.get(), top);
    fill(top, root);
    xmlChar* bytes = nullptr;
    int length = 0;
    xmlDocDumpFormatMemoryEnc(document.get(), &bytes, &length, "UTF-8", 1);
    const std::unique_ptr<xmlChar, xmlFreeFunc> owner(bytes, xmlFree);
    if (!owner) throw Error("cannot write XML: there is no memory left");
    return std::string(view(bytes, bytes + length));
}

}  // namespace ductile::jobfile
