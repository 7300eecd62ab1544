#include "agent/job/map_files.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <fstream>

#include "base/error.hpp"
#include "eventlog/resource_formats.hpp"

namespace ductile::agent {
namespace {

struct MapFile {
    MapFormat format;
    const char* name;
    const char* variable;
};

/// The JSDL file comes last, so whoever watches it finds the others as new.
constexpr std::array files{MapFile{MapFormat::hostfile, "hosts", "DUCTILE_HOST_FILE"},
                           MapFile{MapFormat::json, "resources.json", "DUCTILE_RESOURCE_JSON"},
                           MapFile{MapFormat::jsdl, "resources.xml", "DUCTILE_RESOURCE_MAP"}};

std::string path_of(const Scratch::Folder& folder, const MapFile& file) { return folder.path() + "/" + file.name; }
std::string staged_path_of(const Scratch::Folder& folder, const MapFile& file) {
    return path_of(folder, file) + ".next";
}

}  // namespace

void MapFiles::stage(const ResourceMap& map) {
    if (!folder_) folder_.emplace(scratch_);
    for (const MapFile& file : files) {
        const std::string path = staged_path_of(*folder_, file);
        std::ofstream stream(path);
        stream << format_map(map, file.format);
        stream.close();
        if (!stream) throw_errno(fmt::format("cannot write the resource map {}", path));
    }
}

void MapFiles::publish() {
    if (!folder_) return;
    for (const MapFile& file : files) {
        const std::string path = path_of(*folder_, file);
        if (std::rename(staged_path_of(*folder_, file).c_str(), path.c_str()) != 0) {
            throw_errno(fmt::format("cannot replace the resource map {}", path));
        }
    }
}

Variables MapFiles::variables() const {
    Variables variables;
    if (!folder_) return variables;
    for (const MapFile& file : files) variables[file.variable] = path_of(*folder_, file);
    return variables;
}

}  // namespace ductile::agent
