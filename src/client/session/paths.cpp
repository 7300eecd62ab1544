#include "client/session/tuning.hpp"

#include <mpi.h>

#include <thread>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "client/api/api_guard.hpp"
#include "client/session/progress.hpp"

namespace ductile::client {
namespace {

// One message proves one interface. MPI takes turns among all that two hosts have for small messages, and spreads a
// large one over them.
constexpr int small_messages = 16;
constexpr int large_message = 512 << 10;

}  // namespace

void try_paths(const link::Welcome& welcome) {
    if (welcome.paths.empty()) return;
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    PMPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
    PMPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    // A synchronous send ends only when the answer has come back, so both ends notice a path that leads one way.
    std::vector<std::byte> outgoing(large_message);
    std::vector<std::byte> ignored(large_message);
    std::map<std::string, std::vector<MPI_Request>> pending;
    for (const auto& [rank, node] : welcome.paths) {
        const std::string operation = "MPI cannot reach " + node;
        std::vector<MPI_Request>& requests = pending[node];
        for (int message = 0; message <= small_messages; ++message) {
            const int bytes = message < small_messages ? 0 : large_message;
            check_mpi(PMPI_Irecv(ignored.data(), bytes, MPI_BYTE, rank, 0, MPI_COMM_WORLD, &requests.emplace_back()),
                      operation.c_str());
            check_mpi(PMPI_Issend(outgoing.data(), bytes, MPI_BYTE, rank, 0, MPI_COMM_WORLD, &requests.emplace_back()),
                      operation.c_str());
        }
    }
    const auto is_open = [](auto& path) {
        int is_done = 0;
        const int code =
            PMPI_Testall(static_cast<int>(path.second.size()), path.second.data(), &is_done, MPI_STATUSES_IGNORE);
        check_mpi(code, ("MPI cannot reach " + path.first).c_str());
        return is_done != 0;
    };
    for (Time advanced = monotonic_now(); !pending.empty();) {
        const size_t before = pending.size();
        for (auto path = pending.begin(); path != pending.end();) path = is_open(*path) ? pending.erase(path) : ++path;
        if (pending.size() < before) {
            advanced = monotonic_now();
            note_progress();
        } else if (monotonic_now() - advanced > welcome.path_timeout) {
            const std::string others =
                pending.size() > 1 ? " and " + counted(std::ssize(pending) - 1, "other node") : "";
            throw Error("MPI did not reach " + pending.begin()->first + others + " within " +
                        format_duration(welcome.path_timeout) +
                        "; look for a firewall, or an interface such as docker0 with one address on both");
        } else {
            std::this_thread::sleep_for(std::chrono::microseconds(200));  // The job's ranks have the cores.
        }
    }
    PMPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    PMPI_Errhandler_free(&handler);
}

}  // namespace ductile::client
