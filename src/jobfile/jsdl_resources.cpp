// What a JSDL document asks for: its Resources and its DataStaging.

#include <fmt/core.h>

#include <utility>

#include "base/text.hpp"
#include "jobfile/jsdl_reader.hpp"
#include "jobfile/range_value.hpp"

namespace ductile::jobfile::jsdl {
namespace {

Creation to_creation(const Word& word) {
    for (const Creation creation : {Creation::overwrite, Creation::append, Creation::dont_overwrite}) {
        if (lower_case(word.text) == lower_case(name_of(creation))) return creation;
    }
    word.reject("is not one of overwrite, append, dontOverwrite");
}

Word amount_of(const Element& range, double amount) { return {fmt::format("{}", amount), range.name, range.place}; }

}  // namespace

void Reader::read_resources(const Element& resources) {
    Children children(resources, job_);
    const auto read_count = [&](std::string_view name, const char* option) {
        const Element* const range = children.one(name);
        if (range == nullptr) return;
        const SizeSet sizes = read_sizes(*range, job_);
        const bool is_wish = name == "TotalCPUCount" && is_true(*range, "wanted");
        if (!sizes.empty()) set({is_wish ? "-n" : option, sizes.to_string(), range->name, range->place});
    };
    read_count("TotalCPUCount", "--cpus");
    read_count("IndividualCPUCount", "--cpus-per-node");
    read_count("TotalResourceCount", "--nodes");

    const auto read_memory = [&](std::string_view name) -> std::optional<Word> {
        const Element* const range = children.one(name);
        const auto bytes = range == nullptr ? std::nullopt : read_amount(*range, job_);
        return bytes ? std::optional(amount_of(*range, *bytes)) : std::nullopt;
    };
    if (const auto word = read_memory("IndividualPhysicalMemory"))
        set(word->as("--memory-per-node", to_bytes(*word, to_number(*word))));
    if (const auto word = read_memory("TotalPhysicalMemory"))
        job_.total_memory = word->as("", to_bytes(*word, to_number(*word)));

    if (const auto word = children.word("ExclusiveExecution"); word && to_truth(*word))
        set(word->as("--exclusive", ""));
    if (const Element* const system = children.one("OperatingSystem")) read_operating_system(*system);
    for (const Element* file_system : children.all("FileSystem")) read_file_system(*file_system);
    read_candidates(children);
    read_extensions(children);
    children.finish();
}

void Reader::read_candidates(Children& children) {
    std::vector<std::string> names;
    Place place;
    for (const std::string_view spelling : {"CandidateHosts", "CandidateHost"}) {
        for (const Element* list : children.all(spelling)) {
            place = list->place;
            Children hosts(*list, job_);
            for (const Element* host : hosts.all("HostName")) names.push_back(to_host_name(word_of(*host)));
            hosts.finish(Children::Unknown::refuse);
        }
    }
    if (!names.empty()) set({"--candidate-hosts", join(names, ","), "CandidateHosts", place});
}

void Reader::read_operating_system(const Element& system) {
    Children parts(system, job_);
    parts.skip({"Description"});
    if (const Element* const type = parts.one("OperatingSystemType")) {
        Children children(*type, job_);
        const auto name = children.word("OperatingSystemName");
        if (name && !is_one_of(lower_case(name->text), {"linux", "other", "unknown", "not_applicable"})) {
            name->reject("is not supported; Ductile runs on LINUX");
        }
        children.finish();
    }
    parts.finish();
}

void Reader::read_file_system(const Element& file_system) {
    const auto name = attribute(file_system, "name");
    if (!name) refuse(file_system.place, "FileSystem needs a name attribute");
    Children children(file_system, job_);
    children.skip({"Description", "FileSystemType"});
    if (const auto point = children.word("MountPoint")) mount_points_[name->text] = to_path(*point);
    children.finish();
}

std::string Reader::mounted(const std::optional<Word>& file_system, const std::string& path) {
    if (!file_system) return path;
    const std::map<std::string, std::string> well_known{
        {"HOME", surroundings_.home}, {"ROOT", "/"}, {"TMP", surroundings_.temporary_directory}};
    for (const auto* points : {&std::as_const(mount_points_), &well_known}) {
        const auto point = points->find(file_system->text);
        if (point == points->end()) continue;
        expanded_bytes_ += point->second.size();
        if (expanded_bytes_ > max_expanded_bytes) {
            refuse(file_system->place,
                   fmt::format("the file systems expand to more than {} bytes", max_expanded_bytes));
        }
        const size_t start = path.find_first_not_of('/');
        return path_in(point->second, start == std::string::npos ? "." : path.substr(start));
    }
    file_system->reject("is a file system without a MountPoint");
}

void Reader::read_staging(const Element& staging) {
    Children children(staging, job_);
    const auto name = children.word("FileName");
    if (!name || name->text.empty()) refuse(staging.place, "DataStaging needs a FileName");
    Transfer transfer{.file = mounted(children.word("FilesystemName"), name_or_url(*name))};
    transfer.source = read_location(children.one("Source"));
    transfer.target = read_location(children.one("Target"));
    if (const auto flag = children.word("CreationFlag")) transfer.creation = to_creation(*flag);
    if (const auto word = children.word("DeleteOnTermination")) transfer.delete_at_end = to_truth(*word);
    // The first is ours, and the second ARC's.
    for (const Space space : {Space::extension, Space::foreign}) {
        if (const auto word = children.word("IsExecutable", space)) transfer.is_executable = to_truth(*word);
    }
    if (const auto word = children.word("HandleAsArchive"); word && to_truth(*word)) word->reject("is not supported");
    children.finish();
    job_.stage(staging.place, std::move(transfer));
}

std::string Reader::read_location(const Element* location) {
    if (location == nullptr) return "";
    Children children(*location, job_);
    const auto uri = children.word("URI");
    if (!uri && !location->children.empty()) {
        refuse(location->place,
               fmt::format("{} has no URI, and {} is not supported", location->name, location->children.front().name));
    }
    children.finish();
    return uri && !uri->text.empty() ? path_in(surroundings_.directory, to_path(*uri)) : "";
}

}  // namespace ductile::jobfile::jsdl
