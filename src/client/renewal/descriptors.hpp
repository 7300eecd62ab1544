#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace ductile::client {

/// Closes the descriptors that MPI_Init opens and MPI_Finalize forgets: shared memory, pipes, eventfds and epolls.
///
/// The program's other threads open and close descriptors meanwhile, so neither a number nor a time says whose one is.
/// Only those are closed that MPI's own code has opened, through the stand-ins below, on the thread in MPI_Init.
class DescriptorSweeper {
public:
    /// Takes over `pmi_socket`, if there is one: some MPICH versions close it in MPI_Finalize, and some only at exit.
    void before_init(std::optional<int> pmi_socket);
    static void after_init();
    void after_finalize();

    /// What MPI is to call in place of the C library's function of that name, or null.
    static void* stand_in_for(std::string_view symbol);

private:
    std::vector<int> mpis_;
};

}  // namespace ductile::client
