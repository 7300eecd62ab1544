#include "jobfile/jsdl_reader.hpp"

#include <fmt/core.h>

#include <set>
#include <utility>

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

void read_identification(Draft& draft, const Element& identification) {
    Children children(identification, draft.job);
    children.skip({"Description", "JobAnnotation"});
    if (const auto name = children.word("JobName"); name && !name->text.empty())
        draft.set(to_name(*name, "--name", draft.job));
    for (const Element* project : children.all("JobProject")) {
        const Word word = word_of(*project);
        if (draft.job.project) {
            draft.job.warn(word.place, "a second JobProject is ignored");
        } else {
            draft.job.project = word.as("", word.text);
        }
    }
    children.finish();
}

void read_group(Draft& draft, const Element& group) {
    if (draft.job.programs.size() == max_groups)
        refuse(group.place, fmt::format("there are more than {} groups", max_groups));
    Program program{.command = {""}, .place = group.place};
    Children children(group, draft.job);
    if (const Element* const application = children.one("POSIXApplication")) {
        Children parts(*application, draft.job);
        read_command(draft, parts, program);
        parts.finish(Children::Unknown::refuse);
    }
    for (const Element* option : children.all("Option", Space::extension)) {
        const Setting& setting = program.settings.emplace_back(read_option(*option));
        if (!is_group_option(setting.option)) {
            refuse(option->place, excerpt(setting.option) + " holds for the whole job, and so cannot stand in a Group");
        }
    }
    children.finish(Children::Unknown::refuse);
    draft.job.programs.push_back(std::move(program));
}

void add_defaults(Draft& draft) {
    if (!draft.may_be_resized && draft.get("--keep-size") == nullptr) draft.set({"--keep-size"});
    if (draft.is_mpi) return;
    if (draft.get("--activation") == nullptr) draft.set({"--activation", "single"});
    if (draft.get("-n") != nullptr || draft.get("--cpus") != nullptr || draft.get("--nodes") != nullptr) return;
    // A plain program that asks for nothing gets the least, and not the whole machine.
    if (draft.get("--cpus-per-node") != nullptr || draft.get("--processes-per-node") != nullptr ||
        draft.get("--tile") != nullptr) {
        draft.set({"--nodes", "1"});
    } else if (draft.get("--activation")->value == "single") {
        draft.set({"-n", "1"});
    }
}

/// --memory-per-process counts for each slot, and so would multiply the limit of a process that has several.
void place_memory_limit(Draft& draft) {
    const Setting* const limit = draft.get("--memory-per-process");
    if (limit == nullptr || lower_case(limit->origin) == "option" || !has_one_process_per_node(draft.job.settings))
        return;
    Setting per_node = *limit;
    per_node.option = "--memory-per-node";
    std::erase_if(draft.job.settings, [](const Setting& setting) { return setting.option == "--memory-per-process"; });
    ask_for_memory(draft.job.settings, std::move(per_node));
}

Description read_definition(const Element& definition, const Surroundings& surroundings) {
    Draft draft{surroundings};
    check_attributes(definition, draft.job);
    Children top(definition, draft.job);
    const Element* const description = top.one("JobDescription");
    if (description == nullptr) refuse(definition.place, "JobDefinition has no JobDescription");
    draft.job.programs.push_back({.command = {""}, .place = description->place});

    Children parts(*description, draft.job);
    if (const Element* const identification = parts.one("JobIdentification"))
        read_identification(draft, *identification);
    // The other parts refer to its file systems.
    if (const Element* const resources = parts.one("Resources")) read_resources(draft, *resources);
    if (const Element* const application = parts.one("Application")) {
        draft.job.programs.front().place = application->place;
        Children children(*application, draft.job);
        children.skip({"ApplicationName", "ApplicationVersion", "Description"});
        read_application(draft, children, draft.job.programs.front());
        read_extensions(draft, children);
        children.finish();
    }
    for (const Element* staging : parts.all("DataStaging")) read_staging(draft, *staging);
    for (const Element* group : parts.all("Group", Space::extension)) read_group(draft, *group);
    for (Children* const children : {&parts, &top}) {
        read_extensions(draft, *children);
        children->finish();
    }

    std::set<std::string> replaced;
    for (const Setting& option : draft.options) {
        Settings& settings = draft.settings_for(option.option);
        if (replaced.insert(option.option).second) {
            std::erase_if(settings, [&option](const Setting& other) { return other.option == option.option; });
        }
        settings.push_back(option);
    }
    add_defaults(draft);
    place_memory_limit(draft);
    return std::move(draft.job);
}

}  // namespace

Settings& Draft::settings_for(std::string_view option) {
    return is_group_option(option) ? job.programs.front().settings : job.settings;
}

void Draft::set(Setting setting) {
    const Setting* const earlier = get(setting.option);
    if (earlier == nullptr) return settings_for(setting.option).push_back(std::move(setting));
    if (earlier->value == setting.value) return;
    refuse(setting.place, fmt::format("{} says {}, but {} on line {} says {}", setting.origin, excerpt(setting.value),
                                      earlier->origin, earlier->place.line, excerpt(earlier->value)));
}

std::string Draft::mounted(const std::optional<Word>& file_system, const std::string& path) {
    if (!file_system) return path;
    const std::map<std::string, std::string> well_known{
        {"HOME", surroundings.home}, {"ROOT", "/"}, {"TMP", surroundings.temporary_directory}};
    for (const auto* points : {&std::as_const(mount_points), &well_known}) {
        const auto point = points->find(file_system->text);
        if (point == points->end()) continue;
        expanded_bytes += point->second.size();
        if (expanded_bytes > max_expanded_bytes) {
            refuse(file_system->place,
                   fmt::format("the file systems expand to more than {} bytes", max_expanded_bytes));
        }
        const size_t start = path.find_first_not_of('/');
        return path_in(point->second, start == std::string::npos ? "." : path.substr(start));
    }
    file_system->reject("is a file system without a MountPoint");
}

void read_extensions(Draft& draft, Children& children) {
    if (const auto word = children.word("Resizable", Space::extension))
        draft.may_be_resized = word->text.empty() || to_truth(*word);
    if (const auto word = children.word("TileSize", Space::extension))
        draft.set(word->as("--tile", std::to_string(to_count(*word))));
    if (const auto word = children.word("Activation", Space::extension))
        draft.set(word->as("--activation", lower_case(word->text)));
    if (const auto word = children.word("Scheduler", Space::extension))
        draft.set(word->as("--scheduler", lower_case(word->text)));
    for (const Element* option : children.all("Option", Space::extension)) {
        if (draft.options.size() == max_options)
            refuse(option->place, fmt::format("there are more than {} Options", max_options));
        draft.options.push_back(read_option(*option));
    }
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
    return jsdl::read_definition(*definitions.front(), surroundings);
}

}  // namespace ductile::jobfile
