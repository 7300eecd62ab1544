#include "agent/mpi/spawn_keys.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "agent/process/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "io/contact.hpp"
#include "io/shell.hpp"
#include "model/host_list.hpp"

namespace ductile::agent {
namespace {

using Program = pmi::Spawn::Program;

std::string key(const Program& program, const std::string& name) {
    const auto found = program.info.find(name);
    return found == program.info.end() ? "" : found->second;
}

std::string below(const std::string& directory, std::string_view path) {
    return path.starts_with('/') ? std::string(path) : fmt::format("{}/{}", directory, path);
}

bool is_program(const std::string& path) {
    struct stat status {};
    return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && ::access(path.c_str(), X_OK) == 0;
}

/// What is found nowhere here is left to the PATH of the children's hosts.
std::string locate(const Program& program, const std::string& directory, const GroupSpec& parent) {
    const std::string& name = program.command.front();
    const std::string search_path = key(program, "path");
    std::vector<std::string> folders;
    for (const std::string_view folder : split(search_path, ':')) {
        if (!folder.empty()) folders.push_back(below(parent.directory, folder));
    }
    folders.insert(folders.end(), {directory, parent.directory});
    for (const std::string& folder : folders) {
        if (is_program(below(folder, name))) return below(folder, name);
    }
    return name;
}

std::vector<Host> hosts_under(const Program& program, const std::string& prefix, const GroupSpec& parent) {
    const std::string list = key(program, prefix + "host");
    const std::string file = key(program, prefix + "hostfile");
    std::vector<Host> hosts = list.empty() ? std::vector<Host>() : parse_host_list(list);
    if (!file.empty()) std::ranges::move(read_host_file(below(parent.directory, file)), std::back_inserter(hosts));
    return hosts;
}

GroupSpec group_of(const Program& program, const GroupSpec& parent) {
    if (program.count < 1 || program.count > SizeSet::max_size) {
        throw Error(fmt::format("maxprocs is {}, and must be from 1 to {}", program.count, SizeSet::max_size));
    }
    const std::string directory = key(program, "wdir");
    const std::string soft = key(program, "soft");
    GroupSpec group{.command = program.command,
                    .directory = directory.empty() ? parent.directory : below(parent.directory, directory),
                    .sizes = soft.empty() ? SizeSet::exactly(program.count) : soft_sizes(soft, program.count)};
    group.command.front() = locate(program, group.directory, parent);
    group.environment = passed_to_children(to_variables(program.environment));
    group.environment.insert(parent.environment.begin(), parent.environment.end());
    return group;
}

}  // namespace

SizeSet soft_sizes(std::string_view text, int most) {
    const auto refuse = [text](const std::string& fault) { throw Error(fmt::format("soft=\"{}\" {}", text, fault)); };
    std::vector<std::string> sizes;
    for (const std::string_view triplet : split(text, ',')) {
        std::vector<int64_t> numbers;
        for (const std::string_view part : split(triplet, ':')) {
            const auto number = number_in<int>(trim(part));
            if (!number) refuse("is not a list of A, A:B or A:B:C");
            numbers.push_back(number.value_or(0));
        }
        const int64_t first = numbers.front();
        const int64_t last = numbers.size() > 1 ? numbers[1] : first;
        const int64_t stride = numbers.size() > 2 ? numbers[2] : 1;
        if (numbers.size() > 3 || stride == 0) refuse("is not a list of A, A:B or A:B:C");
        const auto [low, high] = stride > 0 ? std::pair(first, last) : std::pair(last, first);
        for (int64_t size = std::max<int64_t>(low, 1); size <= std::min<int64_t>(high, most); ++size) {
            if ((size - first) % stride == 0) sizes.push_back(std::to_string(size));
        }
    }
    if (sizes.empty()) refuse(fmt::format("allows no size from 1 to {}", most));
    return SizeSet::parse(join(sizes, ","));
}

SpawnRequested read_spawn_keys(const pmi::Spawn& spawn, const GroupSpec& parent) {
    if (spawn.programs.empty()) throw Error("no program was named");
    SpawnRequested request{.values = spawn.values, .uses_pmix = spawn.uses_pmix, .uses_mpi = spawn.uses_mpi};
    for (const Program& program : spawn.programs) {
        const std::vector<Host> added = hosts_under(program, "add-", parent);
        std::vector<Host> hosts = hosts_under(program, "", parent);
        if (hosts.empty()) hosts = added;
        for (const Host& host : hosts) {
            if (io::is_this_host(host.name)) request.own_names.push_back(host.name);
        }
        std::ranges::copy(added, std::back_inserter(request.new_hosts));
        std::ranges::move(io::shell_split(key(program, "ductile_submit_args")),
                          std::back_inserter(request.submit_arguments));
        request.programs.push_back({group_of(program, parent), std::move(hosts)});
    }
    return request;
}

}  // namespace ductile::agent
