#include "agent/agent.hpp"

#include <fmt/core.h>

#include <csignal>

#include "base/signals.hpp"
#include "cli/commands/commands.hpp"
#include "cli/console.hpp"
#include "cli/options/pool_options.hpp"
#include "daemon/key_pad.hpp"
#include "io/contact.hpp"
#include "io/pool_folder.hpp"
#include "model/host_list.hpp"

namespace ductile::cli {
namespace {

constexpr const char* agent_footer =
    R"(Ductile starts agents itself for --hosts and `ductile node add`. Start one by hand where ssh does not reach, as
from a cloud machine's boot script. `ductile pool start` prints the addresses and the key's file.

Examples:
  ductile agent --pool lab
  ductile agent --address head:7070 --key-file lab.key --slots 16)";

int parse_signal(std::string_view text) {
    for (const int number : {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGURG, SIGXCPU, SIGTSTP}) {
        const std::string name = signal_name(number);
        if (text == name || fmt::format("SIG{}", text) == name || text == std::to_string(number)) return number;
    }
    throw InputError(fmt::format("'{}' is not one of TERM, INT, HUP, USR1, USR2, URG, XCPU and TSTP", text));
}

std::string fetch_key(const std::string& file, const std::string& sealed, bool was_launched) {
    if (!sealed.empty()) return daemon::unseal_key(sealed, file);
    try {
        return io::read_key(file);
    } catch (const InputError&) {
        if (!was_launched || file != "-") throw;
        print(daemon::leave_key_pad());
        throw Error("the pool's key did not arrive on standard input, which a login script may have read");
    }
}

}  // namespace

int agent_command(const Arguments& arguments) {
    AgentOptions options;
    std::string pool;
    std::string key_file;
    std::string sealed_key;
    CommandLine line("ductile agent", "[OPTIONS]", "Joins a pool as one of its nodes, until the pool lets it go.",
                     agent_footer);
    line.text("--name", "NAME", "The node's name (default this host's)", options.name);
    line.number("--slots", "How many ranks it takes (default 0, for one a core)", options.slots, 0, max_slots_per_host);
    line.repeatable("--evict-on", "SIGNAL", "A warning, such as USR1, on which its ranks move elsewhere",
                    [&](const std::string& text) { options.eviction_signals.push_back(parse_signal(text)); });
    line.text("--ticket", "TEXT", "Set by Ductile for the agents that it starts", options.ticket);
    line.flag("--device-look", "Set by Ductile where that lets the job start sooner", options.has_device_look);
    line.heading("Which pool");
    line.text("--pool", "NAME", "One in this $DUCTILE_HOME", pool);
    line.text("--pool-folder", "DIR", "The one whose folder this is", options.pool_folder);
    line.repeatable("--address", "HOST:PORT", "The one that listens there; of several, the first to answer",
                    [&](const std::string& address) { options.addresses.push_back(address); });
    line.text("--key-file", "FILE", "Holds the key for --address; - for standard input", key_file);
    line.text("--sealed-key", "TEXT", "Set by Ductile where standard input does not reach the agent", sealed_key);
    line.parse(arguments, 0, 0);

    if (int{!pool.empty()} + int{!options.pool_folder.empty()} + int{!options.addresses.empty()} != 1) {
        line.refuse("give one of --pool, --pool-folder and --address");
    }
    if (options.addresses.empty() != key_file.empty()) line.refuse("--address and --key-file go together");
    if (!key_file.empty()) options.key = fetch_key(key_file, sealed_key, !options.ticket.empty());
    if (!pool.empty()) options.pool_folder = io::PoolFolder::named(pool).path();
    if (!options.pool_folder.empty()) options.pool_folder = absolute_path(options.pool_folder);
    return run_agent(options);
}

}  // namespace ductile::cli
