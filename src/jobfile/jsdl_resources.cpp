// What a JSDL document asks for: its Resources and its DataStaging.

#include <fmt/core.h>

#include <utility>

#include "base/text.hpp"
#include "jobfile/jsdl_elements.hpp"
#include "jobfile/jsdl_reader.hpp"

namespace ductile::jobfile::jsdl {
namespace {

Creation to_creation(const Word& word) {
    for (const Creation creation : {Creation::overwrite, Creation::append, Creation::dont_overwrite}) {
        if (lower_case(word.text) == lower_case(name_of(creation))) return creation;
    }
    word.reject("is not one of overwrite, append, dontOverwrite");
}

Word amount_of(const Element& range, double amount) { return {fmt::format("{}", amount), range.name, range.place}; }

void read_candidates(Draft& draft, Children& children) {
    std::vector<std::string> names;
    Place place;
    for (const std::string_view spelling : {"CandidateHosts", "CandidateHost"}) {
        for (const Element* list : children.all(spelling)) {
            place = list->place;
            Children hosts(*list, draft.job);
            for (const Element* host : hosts.all("HostName")) names.push_back(to_host_name(word_of(*host)));
            hosts.finish(Children::Unknown::refuse);
        }
    }
    if (!names.empty()) draft.set({"--candidate-hosts", join(names, ","), "CandidateHosts", place});
}

void read_operating_system(Draft& draft, const Element& system) {
    Children parts(system, draft.job);
    parts.skip({"Description"});
    if (const Element* const type = parts.one("OperatingSystemType")) {
        Children children(*type, draft.job);
        const auto name = children.word("OperatingSystemName");
        if (name && !is_one_of(lower_case(name->text), {"linux", "other", "unknown", "not_applicable"})) {
            name->reject("is not supported; Ductile runs on LINUX");
        }
        children.finish();
    }
    parts.finish();
}

void read_file_system(Draft& draft, const Element& file_system) {
    const auto name = attribute(file_system, "name");
    if (!name) refuse(file_system.place, "FileSystem needs a name attribute");
    Children children(file_system, draft.job);
    children.skip({"Description", "FileSystemType"});
    if (const auto point = children.word("MountPoint")) draft.mount_points[name->text] = to_path(*point);
    children.finish();
}

std::string read_location(Draft& draft, const Element* location) {
    if (location == nullptr) return "";
    Children children(*location, draft.job);
    const auto uri = children.word("URI");
    if (!uri && !location->children.empty()) {
        refuse(location->place,
               fmt::format("{} has no URI, and {} is not supported", location->name, location->children.front().name));
    }
    children.finish();
    return uri && !uri->text.empty() ? path_in(draft.surroundings.directory, to_path(*uri)) : "";
}

}  // namespace

void read_resources(Draft& draft, const Element& resources) {
    Children children(resources, draft.job);
    const auto read_count = [&](std::string_view name, const char* option) {
        const Element* const range = children.one(name);
        if (range == nullptr) return;
        const SizeSet sizes = read_sizes(*range, draft.job);
        const bool is_wish = name == "TotalCPUCount" && is_true(*range, "wanted");
        if (!sizes.empty()) draft.set({is_wish ? "-n" : option, sizes.to_string(), range->name, range->place});
    };
    read_count("TotalCPUCount", "--cpus");
    read_count("IndividualCPUCount", "--cpus-per-node");
    read_count("TotalResourceCount", "--nodes");

    const auto read_memory = [&](std::string_view name) -> std::optional<Word> {
        const Element* const range = children.one(name);
        const auto bytes = range == nullptr ? std::nullopt : read_amount(*range, draft.job);
        return bytes ? std::optional(amount_of(*range, *bytes)) : std::nullopt;
    };
    if (const auto word = read_memory("IndividualPhysicalMemory"))
        draft.set(word->as("--memory-per-node", to_bytes(*word, to_number(*word))));
    if (const auto word = read_memory("TotalPhysicalMemory"))
        draft.job.total_memory = word->as("", to_bytes(*word, to_number(*word)));

    if (const auto word = children.word("ExclusiveExecution"); word && to_truth(*word))
        draft.set(word->as("--exclusive", ""));
    if (const Element* const system = children.one("OperatingSystem")) read_operating_system(draft, *system);
    for (const Element* file_system : children.all("FileSystem")) read_file_system(draft, *file_system);
    read_candidates(draft, children);
    read_extensions(draft, children);
    children.finish();
}

void read_staging(Draft& draft, const Element& staging) {
    Children children(staging, draft.job);
    const auto name = children.word("FileName");
    if (!name || name->text.empty()) refuse(staging.place, "DataStaging needs a FileName");
    Transfer transfer{.file = draft.mounted(children.word("FilesystemName"), name_or_url(*name))};
    transfer.source = read_location(draft, children.one("Source"));
    transfer.target = read_location(draft, children.one("Target"));
    if (const auto flag = children.word("CreationFlag")) transfer.creation = to_creation(*flag);
    if (const auto word = children.word("DeleteOnTermination")) transfer.delete_at_end = to_truth(*word);
    // The first is ours, and the second ARC's.
    for (const Space space : {Space::extension, Space::foreign}) {
        if (const auto word = children.word("IsExecutable", space)) transfer.is_executable = to_truth(*word);
    }
    if (const auto word = children.word("HandleAsArchive"); word && to_truth(*word)) word->reject("is not supported");
    children.finish();
    draft.job.stage(staging.place, std::move(transfer));
}

}  // namespace ductile::jobfile::jsdl
