#pragma once

#include <array>
#include <vector>

#include "client/handles/effect.hpp"
#include "client/handles/handle_registry.hpp"
#include "client/handles/signature.hpp"

namespace ductile::client {

/// An interceptor that is in use.
struct WatchedFunction {
    void* target = nullptr;  ///< MPI's own function.
    std::vector<HandleParameter> parameters;
    Effect effect;
};
/// In the order of interceptors().
std::vector<WatchedFunction>& watched_functions();

/// One call from the program to MPI. It ends the job for a stale handle, and keeps the registry and the count of
/// messages up to date.
class WatchedCall {
public:
    WatchedCall(size_t index, const Word* arguments);
    void* target() const { return function_.target; }
    /// False if the call must be made again.
    bool finish(int result);

private:
    Handle handle_at(const HandleParameter& parameter, size_t item) const;
    Word* earlier() { return many_earlier_.empty() ? few_earlier_.data() : many_earlier_.data(); }

    size_t index_;
    const WatchedFunction& function_;
    const Word* arguments_;
    /// What the one updated parameter held before the call.
    std::array<Word, 32> few_earlier_;
    std::vector<Word> many_earlier_;
    size_t earlier_count_ = 0;
    /// Held throughout MPI_Cancel, so that no thread begins to wait for the request before its fate is known.
    HandleRegistry::Lock cancelling_;
};

}  // namespace ductile::client
