#pragma once

#include <map>
#include <string>

#include "jobfile/description.hpp"
#include "jobfile/jsdl_elements.hpp"

namespace ductile::jobfile::jsdl {

/// What has been read of one JobDefinition so far.
struct Draft {
    const Surroundings& surroundings;
    Description job;
    Settings options;  ///< Of Option elements, which have the last word.
    std::map<std::string, std::string> mount_points;
    size_t expanded_bytes = 0;
    bool is_mpi = false;
    bool may_be_resized = false;

    /// For the whole job or its first program.
    Settings& settings_for(std::string_view option);
    /// Throws InputError where another element has said something else.
    void set(Setting setting);
    const Setting* get(std::string_view option) { return find(settings_for(option), option); }
    /// `path` below the mount point of that file system, if one is named.
    std::string mounted(const std::optional<Word>& file_system, const std::string& path);
};

/// `holder` has the POSIXApplication, or one like it.
void read_application(Draft& draft, Children& holder, Program& program);
void read_command(Draft& draft, Children& children, Program& program);
void read_resources(Draft& draft, const Element& resources);
void read_staging(Draft& draft, const Element& staging);
void read_extensions(Draft& draft, Children& children);

}  // namespace ductile::jobfile::jsdl
