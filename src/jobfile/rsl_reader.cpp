// Takes a file apart into requests, and puts what they say together.

#include "jobfile/rsl_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jobfile/rsl_values.hpp"
#include "jobfile/values.hpp"

namespace ductile::jobfile {
namespace {

void collect_relations(const rsl::Clause& clause, std::vector<const rsl::Relation*>& relations) {
    if (clause.joint == '|' && clause.parts.size() > 1) {
        refuse(clause.place, "a choice with '|' is not supported; keep one of its parts");
    }
    if (clause.joint == '+') refuse(clause.place, "a multi-request with '+' is supported only as the whole file");
    if (clause.joint == 0) relations.push_back(&clause.relation);
    for (const rsl::Clause& part : clause.parts) collect_relations(part, relations);
}

Description read_clause(const rsl::Clause& clause, Dialect dialect, const Surroundings& surroundings) {
    std::vector<const rsl::Relation*> relations;
    collect_relations(clause, relations);
    Description request = rsl::read_request(relations, dialect, surroundings);
    request.programs.front().place = clause.place;
    return request;
}

/// Makes a request fit to be one group among several.
void prepare_part(Description& request, const Surroundings& surroundings) {
    const Program& program = request.programs.front();
    for (Setting& setting : request.settings) {
        if (setting.option == "--nodes") {
            if (setting.origin.empty()) refuse(program.place, "in a multi-request, countPerNode needs a count");
            refuse(setting.place,
                   setting.origin + " is not supported in a multi-request; --nodes counts the whole job's");
        }
        if (setting.option == "--activation" && setting.value == "single") {
            if (find(program.settings, "-n")->value != "1") {
                refuse(program.place, "in a multi-request, a request for a single process must have a count of 1");
            }
            setting.value = "multi";
        }
    }
    const Setting* const directory = find(program.settings, "--directory");
    if (directory == nullptr && request.files == Files()) return;
    const std::string folder = path_in(surroundings.directory, directory == nullptr ? "." : directory->value);
    Files& files = request.files;
    for (std::string* const path : {&files.input, &files.output, &files.error}) {
        if (!path->empty()) *path = path_in(folder, *path);
    }
    for (Transfer& transfer : files.staging) transfer.file = path_in(folder, transfer.file);
}

[[noreturn]] void refuse_difference(Place place, const std::string& what) {
    refuse(place, fmt::format("the requests differ in {}, which holds for the whole job", what));
}

void merge_setting(std::optional<Setting>& kept, const std::optional<Setting>& other) {
    if (kept && other && kept->value != other->value) refuse_difference(other->place, other->origin);
    if (!kept) kept = other;
}

void merge(Description& job, const Description& request) {
    const Program& program = request.programs.front();
    for (const Setting& setting : request.settings) {
        const Setting* const earlier = find(job.settings, setting.option);
        if (earlier == nullptr) {
            job.settings.push_back(setting);
        } else if (earlier->value != setting.value && setting.option != "--name") {
            refuse_difference(setting.origin.empty() ? program.place : setting.place,
                              setting.origin.empty() ? "jobType" : setting.origin);
        }
    }
    if (!request.files.input.empty()) refuse(program.place, "only the first request of several can have a stdin");
    if (request.files.output != job.files.output) refuse_difference(program.place, "stdout");
    if (request.files.error != job.files.error) refuse_difference(program.place, "stderr");
    for (const Transfer& transfer : request.files.staging) {
        if (std::ranges::count(job.files.staging, transfer) == 0) job.stage(program.place, transfer);
    }
    merge_setting(job.queue, request.queue);
    merge_setting(job.project, request.project);
    job.is_dry_run |= request.is_dry_run;
    job.programs.push_back(program);
    job.warnings.insert(job.warnings.end(), request.warnings.begin(), request.warnings.end());
}

Description read_multi_request(const rsl::Clause& top, Dialect dialect, const Surroundings& surroundings) {
    if (top.parts.size() > max_groups) {
        refuse(top.parts[max_groups].place, fmt::format("there are more than {} requests", max_groups));
    }
    Description job;
    for (const rsl::Clause& part : top.parts) {
        Description request = read_clause(part, dialect, surroundings);
        if (top.parts.size() > 1) prepare_part(request, surroundings);
        if (job.programs.empty()) {
            job = std::move(request);
        } else {
            merge(job, request);
        }
    }
    return job;
}

}  // namespace

Description read_rsl(std::string_view text, Dialect dialect, const Surroundings& surroundings) {
    std::vector<std::string> warnings;
    const rsl::Clause top = rsl::parse(text, {{"HOME", surroundings.home}, {"LOGNAME", surroundings.user}}, warnings);
    Description job =
        top.joint == '+' ? read_multi_request(top, dialect, surroundings) : read_clause(top, dialect, surroundings);
    job.warnings.insert(job.warnings.begin(), warnings.begin(), warnings.end());
    return job;
}

}  // namespace ductile::jobfile
