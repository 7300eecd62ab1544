#include "client/renewal/fabrics.hpp"

#include <ifaddrs.h>
#include <net/if.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/text.hpp"
#include "client/elf/mpi_library.hpp"
#include "client/renewal/environment.hpp"
#include "client/session/agent_link.hpp"

namespace ductile::client {
namespace {

constexpr const char* exclusion_variable = "OMPI_MCA_btl_tcp_if_exclude";

/// Whether a network card lies below it: as a port of a bridge, a part of a bond, or the carrier of a VLAN.
bool has_hardware(const std::filesystem::path& interface) {
    std::error_code error;
    if (exists(interface / "device", error)) return true;
    return std::ranges::any_of(std::filesystem::directory_iterator(interface, error), [](const auto& entry) {
        return entry.path().filename().string().starts_with("lower_") && has_hardware(entry.path());
    });
}

/// A host that is itself a container has no hardware to show which bridge is its way out.
bool leads_to_gateway(const std::string& interface) {
    std::ifstream routes("/proc/net/route");
    for (std::string line; std::getline(routes, line);) {
        const std::vector<std::string_view> words = split_words(line);
        if (words.size() > 2 && words[0] == interface && words[2] != "00000000") return true;
    }
    return false;
}

bool is_private_bridge(const std::string& interface) {
    const std::filesystem::path folder = "/sys/class/net/" + interface;
    std::error_code error;
    return exists(folder / "bridge", error) && !has_hardware(folder) && !leads_to_gateway(interface);
}

/// None if the host has nothing else.
std::vector<std::string> private_bridges() {
    ifaddrs* first = nullptr;
    if (::getifaddrs(&first) != 0) return {};
    std::set<std::string> interfaces;
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
        const bool is_ipv4 = entry->ifa_addr != nullptr && entry->ifa_addr->sa_family == AF_INET;
        if (is_ipv4 && (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP) interfaces.insert(entry->ifa_name);
    }
    ::freeifaddrs(first);
    std::vector<std::string> bridges;
    std::ranges::copy_if(interfaces, std::back_inserter(bridges), is_private_bridge);
    return bridges.size() < interfaces.size() ? bridges : std::vector<std::string>();
}

bool chooses_interfaces(std::string_view settings_file) {
    std::ifstream file{std::string(settings_file)};
    for (std::string line; std::getline(file, line);) {
        if (line.find("btl_tcp_if_") < line.find('#')) return true;
    }
    return false;
}

/// Open MPI turns TCP off if it is given both a list to include and one to exclude, from whichever sources.
bool files_choose_interfaces() {
    if (!open_mpi_setting("mca_base_param_files")) return true;  // There is no telling.
    for (const char* name : {"mca_base_param_files", "mca_base_override_param_file", "mca_base_param_file_prefix",
                             "mca_base_envar_file_prefix"}) {
        std::string files = open_mpi_setting(name).value_or("");
        std::ranges::replace(files, ':', ',');
        if (std::ranges::any_of(split(files, ','), chooses_interfaces)) return true;
    }
    return false;
}

}  // namespace

BridgeExclusion::BridgeExclusion() {
    if (!is_open_mpi || AgentLink::current() == nullptr || variable("DUCTILE_AS_PLAIN_PROGRAM")) return;
    if (variable(exclusion_variable) || variable("OMPI_MCA_btl_tcp_if_include")) return;
    const std::vector<std::string> bridges = private_bridges();
    if (bridges.empty()) return;

    // Only Open MPI knows where its files are. This is the first step of its MPI_Init, and counts its callers.
    const auto open_settings = reinterpret_cast<int (*)(int*, char***)>(mpi_internal("opal_init_util"));
    if (open_settings == nullptr || open_settings(nullptr, nullptr) != 0) return;
    close_settings_ = reinterpret_cast<int (*)()>(mpi_internal("opal_finalize_util"));
    excludes_ = !files_choose_interfaces();
    // The first two are Open MPI's own default.
    if (excludes_) set_variable(exclusion_variable, "127.0.0.1/8,sppp," + join(bridges, ","));
}

BridgeExclusion::~BridgeExclusion() {
    // A spawn would take the variable to other hosts.
    if (excludes_) set_variable(exclusion_variable, std::nullopt);
    if (close_settings_ != nullptr) close_settings_();
}

}  // namespace ductile::client
