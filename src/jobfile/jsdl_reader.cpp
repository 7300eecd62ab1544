#include "jobfile/jsdl_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "jobfile/jsdl.hpp"
#include "jobfile/memory.hpp"

namespace ductile::jobfile {
namespace jsdl {
namespace {

/// Some tools wrap the definition in elements of their own.
void find_definitions(const Element& element, std::vector<const Element*>& definitions) {
    if (space_of(element) == Space::sweep) {
        refuse(element.place,
               element.name + " is a parameter sweep, which is not supported; write one file for each job");
    }
    if (is(element, "JobDefinition")) definitions.push_back(&element);
    for (const Element& child : element.children) find_definitions(child, definitions);
}

Setting read_option(const Element& option) {
    const auto name = attribute(option, "name");
    if (!name) refuse(option.place, "Option needs a name, such as name=\"--priority\"");
    return word_of(option).as(name->text, word_of(option).text);
}

}  // namespace

Description Reader::read(const Element& definition) && {
    check_attributes(definition, job_);
    Children top(definition, job_);
    const Element* const description = top.one("JobDescription");
    if (description == nullptr) refuse(definition.place, "JobDefinition has no JobDescription");
    job_.programs.push_back({.command = {""}, .place = description->place});

    Children parts(*description, job_);
    if (const Element* const identification = parts.one("JobIdentification")) read_identification(*identification);
    // The other parts refer to its file systems.
    if (const Element* const resources = parts.one("Resources")) read_resources(*resources);
    if (const Element* const application = parts.one("Application")) {
        job_.programs.front().place = application->place;
        Children children(*application, job_);
        children.skip({"ApplicationName", "ApplicationVersion", "Description"});
        read_application(children, job_.programs.front());
        read_extensions(children);
        children.finish();
    }
    for (const Element* staging : parts.all("DataStaging")) read_staging(*staging);
    for (const Element* group : parts.all("Group", Space::extension)) read_group(*group);
    for (Children* const children : {&parts, &top}) {
        read_extensions(*children);
        children->finish();
    }

    std::set<std::string> replaced;
    for (const Setting& option : options_) {
        Settings& settings = settings_for(option.option);
        if (replaced.insert(option.option).second) {
            std::erase_if(settings, [&option](const Setting& other) { return other.option == option.option; });
        }
        settings.push_back(option);
    }
    add_defaults();
    place_memory_limit();
    return std::move(job_);
}

void Reader::read_identification(const Element& identification) {
    Children children(identification, job_);
    children.skip({"Description", "JobAnnotation"});
    if (const auto name = children.word("JobName"); name && !name->text.empty()) set(to_name(*name, "--name", job_));
    for (const Element* project : children.all("JobProject")) {
        const Word word = word_of(*project);
        if (job_.project) {
            job_.warn(word.place, "a second JobProject is ignored");
        } else {
            job_.project = word.as("", word.text);
        }
    }
    children.finish();
}

void Reader::read_extensions(Children& children) {
    if (const auto word = children.word("Resizable", Space::extension))
        may_be_resized_ = word->text.empty() || to_truth(*word);
    if (const auto word = children.word("TileSize", Space::extension))
        set(word->as("--tile", std::to_string(to_count(*word))));
    if (const auto word = children.word("Activation", Space::extension))
        set(word->as("--activation", lower_case(word->text)));
    if (const auto word = children.word("Scheduler", Space::extension))
        set(word->as("--scheduler", lower_case(word->text)));
    for (const Element* option : children.all("Option", Space::extension)) {
        if (options_.size() == max_options)
            refuse(option->place, fmt::format("there are more than {} Options", max_options));
        options_.push_back(read_option(*option));
    }
}

void Reader::read_group(const Element& group) {
    if (job_.programs.size() == max_groups)
        refuse(group.place, fmt::format("there are more than {} groups", max_groups));
    Program program{.command = {""}, .place = group.place};
    Children children(group, job_);
    if (const Element* const application = children.one("POSIXApplication")) {
        Children parts(*application, job_);
        read_command(parts, program);
        parts.finish(Children::Unknown::refuse);
    }
    for (const Element* option : children.all("Option", Space::extension)) {
        const Setting& setting = program.settings.emplace_back(read_option(*option));
        if (!is_group_option(setting.option)) {
            refuse(option->place, excerpt(setting.option) + " holds for the whole job, and so cannot stand in a Group");
        }
    }
    children.finish(Children::Unknown::refuse);
    job_.programs.push_back(std::move(program));
}

void Reader::add_defaults() {
    if (!may_be_resized_ && get("--keep-size") == nullptr) set({"--keep-size"});
    if (is_mpi_) return;
    if (get("--activation") == nullptr) set({"--activation", "single"});
    if (get("-n") != nullptr || get("--cpus") != nullptr || get("--nodes") != nullptr) return;
    // A plain program that asks for nothing gets the least, and not the whole machine.
    if (get("--cpus-per-node") != nullptr || get("--processes-per-node") != nullptr || get("--tile") != nullptr) {
        set({"--nodes", "1"});
    } else if (get("--activation")->value == "single") {
        set({"-n", "1"});
    }
}

/// --memory-per-process counts for each slot, and so would multiply the limit of a process that has several.
void Reader::place_memory_limit() {
    const Setting* const limit = get("--memory-per-process");
    if (limit == nullptr || lower_case(limit->origin) == "option" || !has_one_process_per_node(job_.settings)) return;
    Setting per_node = *limit;
    per_node.option = "--memory-per-node";
    std::erase_if(job_.settings, [](const Setting& setting) { return setting.option == "--memory-per-process"; });
    ask_for_memory(job_.settings, std::move(per_node));
}

Settings& Reader::settings_for(std::string_view option) {
    return is_group_option(option) ? job_.programs.front().settings : job_.settings;
}

void Reader::set(Setting setting) {
    const Setting* const earlier = get(setting.option);
    if (earlier == nullptr) return settings_for(setting.option).push_back(std::move(setting));
    if (earlier->value == setting.value) return;
    refuse(setting.place, fmt::format("{} says {}, but {} on line {} says {}", setting.origin, excerpt(setting.value),
                                      earlier->origin, earlier->place.line, excerpt(earlier->value)));
}

}  // namespace jsdl

Description read_jsdl(std::string_view text, const Surroundings& surroundings) {
    const Element root = parse_xml(text);
    std::vector<const Element*> definitions;
    jsdl::find_definitions(root, definitions);
    if (definitions.empty()) {
        refuse(root.place, fmt::format("there is no JobDefinition of JSDL; the file holds {}{}", root.name,
                                       root.space.empty() ? "" : " of " + excerpt(root.space)));
    }
    if (definitions.size() > 1)
        refuse(definitions[1]->place, "there is a second JobDefinition; write one file for each job");
    return jsdl::Reader(surroundings).read(*definitions.front());
}

}  // namespace ductile::jobfile
