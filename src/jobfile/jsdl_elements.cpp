#include "jobfile/jsdl_elements.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "jobfile/jsdl.hpp"

namespace ductile::jobfile::jsdl {
namespace {

/// Elements that shape a job. Where we would not follow one, in the wrong place or namespace, the job is refused.
bool shapes_job(const std::string& name) {
    return is_one_of(lower_case(name), {"application",
                                        "posixapplication",
                                        "hpcprofileapplication",
                                        "spmdapplication",
                                        "mpiapplication",
                                        "executable",
                                        "argument",
                                        "input",
                                        "output",
                                        "error",
                                        "workingdirectory",
                                        "environment",
                                        "walltimelimit",
                                        "numberofprocesses",
                                        "processesperhost",
                                        "threadsperprocess",
                                        "processorcount",
                                        "resources",
                                        "candidatehosts",
                                        "exclusiveexecution",
                                        "totalcpucount",
                                        "individualcpucount",
                                        "totalresourcecount",
                                        "datastaging",
                                        "source",
                                        "target",
                                        "resizable",
                                        "tilesize",
                                        "activation",
                                        "scheduler",
                                        "runtimeenvironment"});
}

/// Limits that a job which keeps them does not notice, and wishes that we have no means to check.
bool is_unenforced(const std::string& name) {
    return name.ends_with("limit") || name.ends_with("cputime") || name.ends_with("diskspace") ||
           name.ends_with("virtualmemory") ||
           is_one_of(name, {"cpuarchitecture", "individualcpuspeed", "individualnetworkbandwidth"});
}

std::string own_text(const Element& element) {
    if (!element.children.empty()) {
        const Element& child = element.children.front();
        refuse(child.place, fmt::format("{} holds text, and not an element such as {}; write '<' as &lt;", element.name,
                                        child.name));
    }
    return element.text;
}

bool keeps_spaces(const Element& element) {
    const auto space = attribute(element, "space");
    return space && space->text == "preserve";
}

}  // namespace

Space space_of(const Element& element) {
    const std::string uri = lower_case(element.space);
    if (uri == extension_namespace) return Space::extension;
    if (uri.starts_with("urn:ductile:")) {
        refuse(element.place, fmt::format("the namespace {} is not known to this version, which reads {}", excerpt(uri),
                                          extension_namespace));
    }
    const bool is_jsdl = uri.find("://schemas.ggf.org/jsdl/") != std::string::npos ||
                         uri.find("://schemas.ogf.org/jsdl/") != std::string::npos ||
                         uri.find("://www.ogf.org/jsdl/") != std::string::npos;
    if (is_jsdl && uri.find("sweep") != std::string::npos) return Space::sweep;
    return is_jsdl || uri.empty() || uri == "urn:gridsam:mpi" ? Space::standard : Space::foreign;
}

bool is(const Element& element, std::string_view name, Space space) {
    return element.name.size() == name.size() && lower_case(element.name) == lower_case(name) &&
           space_of(element) == space;
}

std::optional<Word> attribute(const Element& element, std::string_view name) {
    for (const auto& [spelling, value] : element.attributes) {
        if (lower_case(spelling) == lower_case(name))
            return Word{std::string(trim(value)), element.name + " " + spelling, element.place};
    }
    return std::nullopt;
}

bool is_true(const Element& element, std::string_view attribute_name) {
    const auto word = attribute(element, attribute_name);
    return word && to_truth(*word);
}

void check_attributes(const Element& root, Description& job) {
    if (space_of(root) == Space::foreign) return;
    for (const auto& [spelling, value] : root.attributes) {
        const std::string name = lower_case(spelling);
        if (name == "value")
            refuse(root.place, fmt::format("{} has no attribute value; put the value between its tags", root.name));
        if (is_one_of(name, {"actualindividualcpucount", "actualtotalcpucount", "epsilon", "exclusivebound",
                             "filesystemname", "id", "lang", "name", "nil", "nonamespaceschemalocation", "onpath",
                             "schemalocation", "space", "type", "wanted"})) {
            continue;
        }
        job.warn(root.place, fmt::format("the attribute {} of {} is ignored", excerpt(spelling), excerpt(root.name)));
    }
    for (const Element& child : root.children) check_attributes(child, job);
}

Word word_of(const Element& element) {
    const std::string text = own_text(element);
    return {keeps_spaces(element) ? text : std::string(trim(text)), element.name, element.place};
}

bool is_on_own_lines(std::string_view text) {
    const size_t first = text.find_first_not_of(" \t");
    return first != std::string_view::npos && text[first] == '\n' && text[text.find_last_not_of(" \t")] == '\n';
}

std::string verbatim_text(const Element& element) {
    return is_on_own_lines(element.text) ? word_of(element).text : own_text(element);
}

Children::Children(const Element& parent, Description& job) : parent_(parent), job_(job) {
    if (const std::string_view text = trim(parent.text); !text.empty()) {
        refuse(parent.place, fmt::format("{} holds elements, and not text such as '{}'", parent.name, excerpt(text)));
    }
    for (const Element& child : parent.children) unread_.push_back(&child);
}

std::vector<const Element*> Children::all(std::string_view name, Space space) {
    const auto matches = [&](const Element* child) { return is(*child, name, space); };
    std::vector<const Element*> found;
    std::ranges::copy_if(unread_, std::back_inserter(found), matches);
    if (!found.empty()) std::erase_if(unread_, matches);
    return found;
}

const Element* Children::one(std::string_view name, Space space) {
    const std::vector<const Element*> found = all(name, space);
    if (found.size() > 1) {
        refuse(found[1]->place,
               fmt::format("{} has a second {}; the first is on line {}", parent_.name, name, found[0]->place.line));
    }
    return found.empty() ? nullptr : found.front();
}

std::optional<Word> Children::word(std::string_view name, Space space) {
    const Element* const element = one(name, space);
    return element == nullptr ? std::nullopt : std::optional(word_of(*element));
}

void Children::skip(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) all(name);
}

void Children::finish(Unknown unknown) {
    for (const Element* child : unread_) {
        const Space space = space_of(*child);
        const bool shapes = shapes_job(child->name);
        const std::string name = space == Space::foreign || (shapes && !child->space.empty())
                                     ? fmt::format("{} of {}", child->name, excerpt(child->space))
                                     : child->name;
        if (space == Space::standard && !shapes && is_unenforced(lower_case(child->name))) {
            job_.warn(child->place, name + " is not enforced");
        } else if (shapes || space == Space::extension || (space == Space::standard && unknown == Unknown::refuse)) {
            refuse(child->place, fmt::format("{} is not supported in {}", name, parent_.name));
        } else {
            job_.warn(child->place, name + " is ignored");
        }
    }
}

}  // namespace ductile::jobfile::jsdl
