#pragma once

// What an MPI function does with handles, read from its prototype.

#include <string_view>
#include <vector>

#include "client/handles/handle.hpp"

namespace ductile::client {

struct HandleParameter {
    enum class Role {
        used,     ///< Only read.
        updated,  ///< Read, and set to the null handle if the call frees it.
        created
    };
    /// How many handles the argument stands for.
    enum class Extent {
        value,  ///< One, and the argument is no pointer.
        one,
        if_flag,     ///< One, if the argument before it has been set: MPI_Improbe.
        counted,     ///< As many as the first argument says.
        contents,    ///< As many as the first argument was made from: MPI_Type_get_contents.
        peers,       ///< One for each rank: MPI_Alltoallw.
        neighbours,  ///< One for each neighbour: MPI_Neighbor_alltoallw.
    };

    size_t position = 0;
    HandleKind kind = HandleKind::comm;
    Role role = Role::used;
    Extent extent = Extent::value;
};

/// `name` is without "MPI_", and `parameters` is the text between the parentheses.
std::vector<HandleParameter> handle_parameters(std::string_view name, std::string_view parameters);

/// The handles that `parameter` stands for in a call with these arguments.
size_t handle_count(const HandleParameter& parameter, const Word* arguments);

}  // namespace ductile::client
