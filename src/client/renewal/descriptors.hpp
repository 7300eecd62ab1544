#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace ductile::client {

/// Closes the descriptors that MPI_Init opens and MPI_Finalize forgets.
///
/// One that is left over may also belong to a library that is not reset and uses it again, or to a thread of the
/// program. So only nameless ones (deleted files, pipes, eventfds) are closed, and only when an earlier world has left
/// one of the same sort: a leak repeats, and a library's one-time set-up does not.
class DescriptorSweeper {
public:
    /// Takes over `pmi_socket`, if there is one: some MPICH versions close it in MPI_Finalize, and some only at exit.
    void before_init(std::optional<int> pmi_socket);
    void after_init();
    void after_finalize();

private:
    struct Opened {
        int fd = -1;
        ino_t inode = 0;
        std::string target;
        bool operator==(const Opened&) const = default;
    };
    static Opened describe(int fd);

    std::set<int> open_before_;
    std::optional<Opened> pmi_socket_;
    std::vector<Opened> opened_by_init_;
    std::set<std::string> sorts_left_over_;
};

}  // namespace ductile::client
