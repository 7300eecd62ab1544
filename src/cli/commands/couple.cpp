#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "cli/couple/parts.hpp"
#include "cli/couple/pool_of_parts.hpp"
#include "cli/pool_client.hpp"
#include "cli/run/dry_run.hpp"

namespace ductile::cli {
namespace {

constexpr const char* couple_footer =
    R"(Each job takes the options of `ductile run`. Where they all run is given once, with the first. Without --pool they
get a pool that ends with them. The first has the standard input, and the exit status is the highest of theirs.
It is 75 only if all that have not finished were suspended.

Example:
  ductile couple --hosts localhost:8 -n 4 ./simulation :: --name analysis -n 1..4 ./analyse)";

RunOptions parse_part(const Arguments& words, const RunOptions* first) {
    CommandLine line("ductile couple", "[OPTIONS] PROGRAM [ARG...] :: [OPTIONS] PROGRAM [ARG...] [:: ...]",
                     "Runs several jobs in one pool, where they can call ductile_couple.", couple_footer);
    daemon::CoordinatorOptions pool = first != nullptr ? first->private_pool : daemon::CoordinatorOptions();
    pool.settings.hosts.clear();
    RunOptions part = parse_run_options(words, line, pool);
    for (const auto& [name, value] : line.given()) {
        if (first != nullptr && (name == "--pool" || line.heading_of(name) == line.heading_of("--hosts")))
            line.refuse(name + " is for all the jobs, so give it before the first program");
    }
    if (part.detaches || part.spec.requeues) {
        line.refuse(fmt::format("{} is for one job; start each with `ductile run --pool`",
                                part.detaches ? "--detach" : "--requeue"));
    }
    // Its peers know it by this name, so it must not get another when that is in use.
    if (part.spec.name.empty()) {
        part.spec.given_name = name_after(part.spec.groups.front().command.front());
        part.spec.name = with_task_index(part.spec.given_name);
    }
    return part;
}

std::vector<RunOptions> parse_parts(const Arguments& arguments) {
    std::vector<Arguments> sections(1);
    for (const std::string& word : arguments) {
        if (word == "::") {
            sections.emplace_back();
        } else {
            sections.back().push_back(word == "\\::" ? "::" : word);
        }
    }
    std::vector<RunOptions> parts;
    std::set<std::string> names;
    for (const Arguments& section : sections) {
        const std::string& name =
            parts.emplace_back(parse_part(section, parts.empty() ? nullptr : parts.data())).spec.name;
        if (!names.insert(name).second) throw InputError("two jobs are named " + name + "; give each its --name");
    }
    if (parts.size() < 2) throw InputError("ductile couple needs two jobs or more, with :: between them");
    return parts;
}

}  // namespace

int couple_command(const Arguments& arguments) {
    std::vector<RunOptions> parts = parse_parts(arguments);
    for (const RunOptions& part : parts) {
        for (const std::string& warning : part.description.warnings) tell("warning: " + warning);
    }
    RunOptions& first = parts.front();
    if (const DryRun form = std::ranges::max_element(parts, {}, &RunOptions::dry_run)->dry_run; form != DryRun::no) {
        for (RunOptions& part : parts) {
            part.dry_run = form;
            part.pool = first.pool;
            part.private_pool = first.private_pool;
        }
        for (RunOptions& part : parts) print(describe_job(part));
        return 0;
    }
    if (!is_started_once(first)) return 2;
    for (const RunOptions& part : parts) {
        if (is_live_job(part.spec.name)) throw Error(fmt::format("a job named {} runs already", part.spec.name));
    }
    if (!first.pool.empty()) {
        const io::PoolFolder pool = find_running_pool(first.pool);
        return run_parts(std::move(parts), pool);
    }
    const PoolOfParts pool(parts);
    const io::PoolFolder folder = io::PoolFolder::named(pool.name());
    if (const int status = carry_out(folder, AddNodes{}); status != 0) return status;
    return run_parts(std::move(parts), folder);
}

}  // namespace ductile::cli
