#include "client/renewal/fabrics.hpp"

#include <array>

#include "base/text.hpp"
#include "client/elf/mpi_library.hpp"

namespace ductile::client {
namespace {

struct Framework {
    const char* name;
    /// Components whose use depends on the node's hardware alone. Shared memory is not one: it declines in a world of
    /// one rank.
    const char* fabrics;
};
constexpr std::array<Framework, 3> frameworks{
    {{"pml", "cm ucx yalla"}, {"mtl", "ofi portals4 psm psm2"}, {"btl", "ofi openib portals4 uct ugni usnic"}}};

std::string variable_of(const Framework& framework) { return std::string("OMPI_MCA_") + framework.name; }

Variables chosen_components() {
    Variables choice;
    for (const Framework& framework : frameworks) {
        if (const auto value = variable(variable_of(framework))) choice[variable_of(framework)] = *value;
    }
    return choice;
}

// MPI_T offers the same variables, but starting it loads every component, which is the very cost to be avoided.
int find_parameter(const std::string& name) {
    const auto find = reinterpret_cast<int (*)(const char*, int*)>(mpi_internal("mca_base_var_find_by_name"));
    int index = -1;
    return find != nullptr && find(name.c_str(), &index) == 0 ? index : -1;
}

/// Open MPI withdraws the parameters of a component that it has tried and closed.
bool is_in_use(const Framework& framework, std::string_view component) {
    return find_parameter(std::string(framework.name).append("_").append(component).append("_major_version")) >= 0;
}

Variables exclude_unused_fabrics() {
    Variables settings;
    for (const Framework& framework : frameworks) {
        const std::optional<std::string> selection = open_mpi_setting(framework.name);
        // A list without "^" names the components to use, and so probes nothing else.
        if (!selection || (!selection->empty() && !selection->starts_with('^'))) continue;
        std::string excluded = *selection;
        for (const std::string_view fabric : split_words(framework.fabrics)) {
            if (!is_in_use(framework, fabric)) excluded.append(excluded.empty() ? "^" : ",").append(fabric);
        }
        if (!excluded.empty()) settings[variable_of(framework)] = excluded;
    }
    return settings;
}

}  // namespace

std::optional<std::string> open_mpi_setting(const std::string& name) {
    const auto get = reinterpret_cast<int (*)(int, const void*, void*, void*)>(mpi_internal("mca_base_var_get_value"));
    const int index = find_parameter(name);
    const char* const* value = nullptr;
    if (get == nullptr || index < 0 || get(index, &value, nullptr, nullptr) != 0) return std::nullopt;
    return *value == nullptr ? "" : *value;
}

void FabricMemory::before_init() {
    Variables choice = chosen_components();
    if (choice != users_choice_) narrowed_.reset();
    users_choice_ = std::move(choice);
    if (!narrowed_) return;
    for (const auto& [name, value] : *narrowed_) set_variable(name, value);
}

void FabricMemory::after_init() {
    if (!narrowed_) narrowed_ = is_open_mpi ? exclude_unused_fabrics() : Variables();
}

}  // namespace ductile::client
