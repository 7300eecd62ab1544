#pragma once

#include <pmix_server.h>

#include <string>

#include "base/error.hpp"
#include "pmi/world.hpp"

namespace ductile::pmi {

/// Throws Error unless `status` is a success.
void check(pmix_status_t status, const std::string& operation);

/// Builds an array of pmix_info_t.
class InfoList {
public:
    InfoList();
    ~InfoList();
    InfoList(const InfoList&) = delete;
    InfoList& operator=(const InfoList&) = delete;

    /// Copies the value.
    void add(const char* key, const void* value, pmix_data_type_t type);
    void add_text(const char* key, const std::string& text) { add(key, text.c_str(), PMIX_STRING); }
    void add_flag(const char* key, bool flag) { add(key, &flag, PMIX_BOOL); }
    void add_uint16(const char* key, int number) { add_value(key, narrow<uint16_t>(number), PMIX_UINT16); }
    void add_uint32(const char* key, int number) { add_value(key, narrow<uint32_t>(number), PMIX_UINT32); }
    void add_rank(const char* key, int number) { add_value(key, narrow<pmix_rank_t>(number), PMIX_PROC_RANK); }
    void add_list(const char* key, InfoList& list) { add(key, &list.array(), PMIX_DATA_ARRAY); }

    /// Nothing can be added after these.
    pmix_info_t* data() { return static_cast<pmix_info_t*>(array().array); }
    size_t size() { return array().size; }

private:
    void add_value(const char* key, auto value, pmix_data_type_t type) { add(key, &value, type); }
    pmix_data_array_t& array();

    void* list_;
    pmix_data_array_t array_{};
};

/// Adds all that an MPI asks its launcher about a world.
void describe_world(InfoList& info, const Layout& layout, const std::string& folder);

}  // namespace ductile::pmi
