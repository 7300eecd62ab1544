#pragma once

// What the files of the PMIx adapter share.
//
// libpmix calls the functions of its module on its own thread. They copy their arguments into a mailbox and return;
// `PmixServer::deliver` does the rest on the owner's thread. A function that is left out is answered "not supported".

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "pmi/pmix_info.hpp"
#include "pmi/pmix_server.hpp"

namespace ductile::pmi {

/// The answer that libpmix is owed for one call. It hears of a failure if this is dropped unanswered.
class Reply {
public:
    using Send = std::function<void(pmix_status_t status, const std::string& text)>;

    /// `send` runs on the library's thread, since some of its callbacks touch their state without a lock.
    explicit Reply(Send send) : send_(std::move(send)) {}
    Reply(const Reply&) = delete;
    Reply& operator=(const Reply&) = delete;
    ~Reply() { give(PMIX_ERR_UNREACH); }

    /// Only the first call counts.
    void give(pmix_status_t status, const std::string& text = "");

    static std::shared_ptr<Reply> with_status(pmix_op_cbfunc_t callback, void* context);
    static std::shared_ptr<Reply> with_data(pmix_modex_cbfunc_t callback, void* context);

private:
    Send send_;
};

/// A meeting of the nodes of some ranks.
struct Fence {
    std::string tag;  ///< The same on each of them, and that of no other.
    int parties = 0;
};

struct ServedWorld {
    /// No ranks stands for all. Throws Error for one that the world does not have.
    Fence next_fence(const std::string& kind, const std::set<int>& ranks);

    const Layout& layout;
    Host& host;
    std::string fabric_key;
    std::map<std::string, int> fences;  ///< How many there have been of each kind among each set of ranks.
    std::string left;                   ///< What its ranks had committed when that was last left in its Directory.
    /// By rank, the keys and values that wait for the lookup with which they make a trade.
    std::multimap<pmix_rank_t, std::pair<std::string, std::string>> offers;
    std::set<std::string> childless_ports;  ///< Of spawns that failed, though their callers were told otherwise.
};

/// A request of libpmix's for a rank's data.
struct OpenFetch {
    std::string world;
    pmix_modex_cbfunc_t callback = nullptr;
    void* context = nullptr;
};

struct PmixState {
    /// Never destroyed: the library's threads run until the process is gone.
    static PmixState& instance();

    /// These two are for any thread. The second drops the call when that world has gone.
    void post(std::function<void()> call);
    void post(const std::string& world, std::function<void(ServedWorld&)> call);

    pmix_server_module_t module{};
    /// A libpmix that is newer than its headers here copies a longer module, and must find nothing in the rest.
    std::array<void*, 16> rest_of_module{};
    PmixServer::Wake wake;
    std::function<void(const std::string& world, const std::string& cause)> on_error;
    PmixServer::Fetch fetch;
    std::mutex mutex;  ///< For the next three.
    std::deque<std::function<void()>> mailbox;
    std::map<uint64_t, OpenFetch> open_fetches;
    uint64_t last_fetch = 0;
    std::map<std::string, ServedWorld> worlds;
    std::set<std::string> remote_worlds;  ///< Known to libpmix, and without a rank here.
};

/// After all that the library has been asked so far.
void run_on_library_thread(std::function<void()> work);
void give_data(pmix_modex_cbfunc_t callback, void* context, pmix_status_t status, const std::string& data);
pmix_proc_t process_of(const std::string& world, int rank);
/// Empty for all of that world. Nothing unless the processes are of exactly one.
std::optional<std::set<int>> ranks_in_one_world(const std::vector<pmix_proc_t>& processes);
/// The last two are for a world with ranks here. Throws Error.
void register_world(const Layout& layout, const std::string& folder = "", const std::string& fabric_key = "");
void deregister_world(const std::string& name);

/// Gives what a local rank has put for the ranks of other nodes, once it has committed that.
void export_rank(const std::string& world, int rank, const PmixServer::OnExported& done);
/// Runs a fence of all ranks that collects their data, in a world with a Directory. `part` is libpmix's for this node.
void collect_on_demand(const Layout& layout, const Fence& fence, std::string part, const std::shared_ptr<Reply>& reply);
/// Answers the open requests for the ranks of that world with an error.
void refuse_fetches(const std::string& world);

/// Fills in the functions for spawning, publishing and connecting.
void add_dynamic_functions(pmix_server_module_t& module);
/// And those for the communicators of MPI sessions.
void add_group_functions(pmix_server_module_t& module);
/// And the one that fetches addresses.
void add_address_functions(pmix_server_module_t& module);
/// For the library's thread: a barrier among processes of several worlds.
void post_meeting(const pmix_proc_t* processes, size_t count, bool disconnects, const std::string& data,
                  const std::shared_ptr<Reply>& reply);

}  // namespace ductile::pmi
