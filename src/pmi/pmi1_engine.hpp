#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "pmi/pmi1_spawn.hpp"
#include "pmi/pmi1_values.hpp"
#include "pmi/world.hpp"

namespace ductile::pmi {

/// Serves version 1.1 of the PMI wire protocol, which the MPICH family speaks, to the local ranks of one world.
/// It does no I/O: bytes go in, and lines come out.
class Pmi1Engine {
public:
    using Reply = std::function<void(int rank, const std::string& line)>;

    /// MPICH sizes buffers by these, and longer values than 1,024 bytes overrun others that it has.
    static constexpr size_t max_name_bytes = 256;
    static constexpr size_t max_key_bytes = 64;
    static constexpr size_t max_value_bytes = 1024;
    /// MPICH 4.0 reads a whole answer into 1,024 bytes.
    static constexpr size_t max_mapping_bytes = 984;
    static constexpr size_t max_line_bytes = size_t{64} << 10;

    /// `layout` and `host` must outlive the engine, and the engine the host's exchanges and fetches. Ranks can get
    /// `values` from the start.
    Pmi1Engine(const Layout& layout, Host& host, Reply reply, const std::map<std::string, std::string>& values = {});

    /// Takes any piece of what a local rank has written. Throws Error when that is not the protocol; the text continues
    /// "rank 2 ...". The other ranks are not affected.
    void receive(int rank, std::string_view bytes);

    /// The shared-memory files that local ranks have announced, or name after the world. MPICH 4 removes one only when
    /// all ranks have opened it, and MPICH 5 in MPI_Finalize.
    const std::vector<std::string>& shared_files() const { return shared_files_; }

private:
    class Request;
    struct Client {
        std::string unfinished_line;
        bool is_initialized = false;
        bool is_in_barrier = false;
        SpawnReader spawn;
    };

    void take_line(int rank, Client& client, std::string_view line);
    void spawn(int rank, Spawn request);
    bool serve_name(int rank, const Request& request);
    Outside::Done answering(int rank, std::function<std::string(const Outside::Answer&)> line_for) const;
    void initialize(int rank, Client& client, const Request& request);
    std::string answer(int rank, const Request& request);
    std::string put(int rank, const Request& request);
    void get(int rank, const Request& request);
    void enter_barrier(Client& client);
    void leave_barrier();

    const Layout& layout_;
    Host& host_;
    std::shared_ptr<Reply> reply_;  ///< Answers from outside find by this whether the engine is still there.
    std::map<int, Client> clients_;
    Pmi1Values values_{layout_, host_};
    std::vector<std::string> shared_files_;
    size_t ranks_in_barrier_ = 0;
    int barriers_ = 0;
};

/// Which ranks share a node, as the key PMI_process_mapping says it: `(vector,(FIRST_NODE,NODES,RANKS_ON_EACH),...)`.
std::string process_mapping(const Layout& layout);

}  // namespace ductile::pmi
