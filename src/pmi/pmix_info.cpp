#include "pmi/pmix_info.hpp"

#include <pmix.h>

#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ductile::pmi {
namespace {

std::string comma_list(const std::vector<int>& ranks) {
    std::string text;
    for (const int rank : ranks) text += (text.empty() ? "" : ",") + std::to_string(rank);
    return text;
}

void add_map(InfoList& info, const char* key, pmix_status_t (*encode)(const char*, char**), const std::string& text) {
    char* encoded = nullptr;
    check(encode(text.c_str(), &encoded), "encode a world's layout");
    const std::unique_ptr<char, decltype(&free)> owner(encoded, &free);
    info.add(key, encoded, PMIX_REGEX);
}

void describe_apps(InfoList& info, const Layout& layout) {
    int apps = 0;
    for (int first = 0, end = 0; first < layout.size(); first = end, ++apps) {
        while (end < layout.size() && layout.app_of(end) == layout.app_of(first)) ++end;
        InfoList app;
        app.add_uint32(PMIX_APPNUM, layout.app_of(first));
        app.add_uint32(PMIX_APP_SIZE, end - first);
        app.add_rank(PMIX_APPLDR, first);
        info.add_list(PMIX_APP_INFO_ARRAY, app);
    }
    info.add_uint32(PMIX_JOB_NUM_APPS, apps);
}

void describe_rank(InfoList& info, const Layout& layout, int rank) {
    InfoList process;
    process.add_rank(PMIX_RANK, rank);
    process.add_rank(PMIX_GLOBAL_RANK, rank);
    process.add_uint32(PMIX_APPNUM, layout.app_of(rank));
    process.add_uint16(PMIX_LOCAL_RANK, layout.local_rank_of(rank));
    process.add_uint16(PMIX_NODE_RANK, layout.local_rank_of(rank));
    process.add_uint32(PMIX_NODEID, layout.node_of(rank));
    info.add_list(PMIX_PROC_DATA, process);
}

}  // namespace

void check(pmix_status_t status, const std::string& operation) {
    if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return;
    throw Error("the PMIx library cannot " + operation + ": " + PMIx_Error_string(status));
}

InfoList::InfoList() : list_(PMIx_Info_list_start()) {}

InfoList::~InfoList() {
    PMIx_Info_list_release(list_);
    PMIx_Data_array_destruct(&array_);
}

void InfoList::add(const char* key, const void* value, pmix_data_type_t type) {
    check(PMIx_Info_list_add(list_, key, value, type), std::string("store ") + key);
}

pmix_data_array_t& InfoList::array() {
    if (array_.array == nullptr) check(PMIx_Info_list_convert(list_, &array_), "build a list");
    return array_;
}

void describe_world(InfoList& info, const Layout& layout, const std::string& folder) {
    const int nodes = static_cast<int>(layout.nodes().size());
    info.add_text(PMIX_JOBID, layout.name());
    info.add_uint32(PMIX_JOB_SIZE, layout.size());
    for (const char* key : {PMIX_UNIV_SIZE, PMIX_MAX_PROCS}) info.add_uint32(key, layout.universe());
    info.add_uint32(PMIX_NUM_NODES, nodes);

    std::vector<std::string> ranks_by_node;
    ranks_by_node.reserve(layout.nodes().size());
    for (int node = 0; node < nodes; ++node) ranks_by_node.push_back(comma_list(layout.ranks_on(node)));
    add_map(info, PMIX_NODE_MAP, PMIx_generate_regex, join(layout.nodes(), ","));
    add_map(info, PMIX_PROC_MAP, PMIx_generate_ppn, join(ranks_by_node, ";"));

    info.add_uint32(PMIX_LOCAL_SIZE, static_cast<int>(layout.local_ranks().size()));
    if (!layout.local_ranks().empty()) {
        info.add_text(PMIX_LOCAL_PEERS, comma_list(layout.local_ranks()));
        info.add_rank(PMIX_LOCALLDR, layout.local_ranks().front());

        info.add_text(PMIX_TMPDIR, folder);
        info.add_text(PMIX_NSDIR, folder);
        info.add_flag(PMIX_TDIR_RMCLEAN, true);
    }

    describe_apps(info, layout);
    for (int rank = 0; rank < layout.size(); ++rank) describe_rank(info, layout, rank);
}

}  // namespace ductile::pmi
