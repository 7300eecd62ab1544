#pragma once

#include <map>
#include <string>

#include "jobfile/description.hpp"
#include "jobfile/jsdl_elements.hpp"

namespace ductile::jobfile::jsdl {

/// Reads one JobDefinition. jsdl_application.cpp has its programs, jsdl_resources.cpp its resources and files, and
/// jsdl_reader.cpp the rest.
class Reader {
public:
    explicit Reader(const Surroundings& surroundings) : surroundings_(surroundings) {}
    Description read(const Element& definition) &&;

private:
    void read_identification(const Element& identification);
    void read_extensions(Children& children);
    void read_group(const Element& group);
    void add_defaults();
    void place_memory_limit();

    /// `holder` has the POSIXApplication, or one of its kin.
    void read_application(Children& holder, Program& program);
    void read_command(Children& children, Program& program);
    void read_streams_and_limits(Children& children);
    void read_parallelism(Children& children);
    void read_variation(const Word& variation);

    void read_resources(const Element& resources);
    void read_file_system(const Element& file_system);
    void read_candidates(Children& children);
    void read_operating_system(const Element& system);
    void read_staging(const Element& staging);
    std::string read_location(const Element* location);
    /// `path` below the mount point of that file system, if one is named.
    std::string mounted(const std::optional<Word>& file_system, const std::string& path);

    /// For the whole job or its first program.
    Settings& settings_for(std::string_view option);
    /// Throws InputError where another element has said something else.
    void set(Setting setting);
    const Setting* get(std::string_view option) { return find(settings_for(option), option); }

    const Surroundings& surroundings_;
    Description job_;
    Settings options_;  ///< Of Option elements, which have the last word.
    std::map<std::string, std::string> mount_points_;
    size_t expanded_bytes_ = 0;
    bool is_mpi_ = false;
    bool may_be_resized_ = false;
};

}  // namespace ductile::jobfile::jsdl
