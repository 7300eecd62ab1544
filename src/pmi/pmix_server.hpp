#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "pmi/world.hpp"

namespace ductile::pmi {

/// Serves PMIx, which Open MPI speaks, through libpmix. That library has global state and threads of its own, so a
/// process can make only one server, and it serves until the process exits. All methods are for one thread.
class PmixServer {
public:
    /// Called from any thread when there is work for `deliver`.
    using Wake = std::function<void()>;

    /// Throws Error.
    PmixServer(const std::string& node, const std::string& temporary_folder, Wake wake);

    /// Passes what ranks have said on to their worlds' hosts. All that a rank said before it exited is among it.
    void deliver();

    /// One world: a PMIx namespace. Its host hears nothing after it is destroyed.
    class Namespace {
    public:
        /// `layout` and `host` must outlive it. The MPI may keep files in `folder`. Throws Error.
        Namespace(PmixServer& server, const Layout& layout, Host& host, const std::string& folder);
        ~Namespace();
        Namespace(const Namespace&) = delete;
        Namespace& operator=(const Namespace&) = delete;

        /// The variables with which a local rank finds the server.
        std::map<std::string, std::string> environment(int rank) const;

    private:
        PmixServer& server_;
        const Layout& layout_;
    };

private:
    struct State;
    State& state_;
};

}  // namespace ductile::pmi
