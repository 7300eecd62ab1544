#include "client/streams/runtimes.hpp"

#include <ductile/bindings.h>

#include <utility>

#include "base/error.hpp"
#include "client/api/api_guard.hpp"
#include "client/open_streams.hpp"

namespace ductile::client {
namespace {

ductile_stream_hooks stream_hooks{};

void set_stream_hooks(const ductile_stream_hooks* hooks) {
    if (hooks != nullptr &&
        (hooks->flush == nullptr || hooks->unread_input == nullptr || hooks->forget_input == nullptr)) {
        throw InputError("it needs `flush`, `unread_input` and `forget_input`");
    }
    stream_hooks = hooks != nullptr ? *hooks : ductile_stream_hooks{};
    watch_streams();  // An interpreter loads its libraries late.
}

}  // namespace

void flush_binding_streams() {
    // A hook that fails ends the job, which flushes.
    thread_local bool is_in_hook = false;
    if (stream_hooks.flush == nullptr || std::exchange(is_in_hook, true)) return;
    stream_hooks.flush(stream_hooks.context);
    is_in_hook = false;
}

size_t unread_binding_input() {
    return stream_hooks.unread_input == nullptr ? 0 : stream_hooks.unread_input(stream_hooks.context);
}

void forget_binding_input() {
    if (stream_hooks.forget_input != nullptr) stream_hooks.forget_input(stream_hooks.context);
}

}  // namespace ductile::client

int ductile_set_stream_hooks(const ductile_stream_hooks* hooks) {
    return ductile::client::guarded(__func__, [hooks] { ductile::client::set_stream_hooks(hooks); });
}
